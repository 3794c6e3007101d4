"""Grids of runs, and their launchers."""
