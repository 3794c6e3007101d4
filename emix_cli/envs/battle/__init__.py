"""The built-in simulator of SMAC battles."""
