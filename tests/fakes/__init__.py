"""Fakes at the system's edge: NVIDIA's libraries, and sysfs trees."""
