"""Tuning the clocks of a pipeline-parallel job."""
