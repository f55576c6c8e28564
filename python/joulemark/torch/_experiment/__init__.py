"""Experiments on a model: replaying its layers alone, or skipping them."""
