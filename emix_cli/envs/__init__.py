"""Environments behind one batched interface."""

# Each is raised whenever its rules change results, so that runs under different rules are never pooled.
SIMULATOR_VERSION = "2"
PREDATOR_PREY_VERSION = "1"
