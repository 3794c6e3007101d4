"""What `emix check` and `emix doctor --benchmark` try."""
