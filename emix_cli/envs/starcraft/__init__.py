"""The real StarCraft II, through the smac package."""
