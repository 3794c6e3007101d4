"""The simulator's rules, as compiled kernels."""
