"""The built-in simulator of SMAC battles."""

# Raised whenever a rule changes results, so that runs from different rules are never pooled.
SIMULATOR_VERSION = "1"
