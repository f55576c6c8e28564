"""Measure the energy of programs: GPU, CPU and RAM."""
