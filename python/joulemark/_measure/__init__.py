"""Meters, windows and steps: what a Python program calls to measure itself."""
