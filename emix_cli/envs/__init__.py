"""Environments behind one batched interface."""

# Raised whenever a built-in task's rules change results, so that runs under different rules are never pooled.
SIMULATOR_VERSION = "1"
