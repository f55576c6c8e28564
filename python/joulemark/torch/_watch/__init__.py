"""Hooks that follow a model's passes, layer by layer, as it runs."""
