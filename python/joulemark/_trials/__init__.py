"""Recurring jobs and their trials: in a database, or behind the server. It needs no extra."""
