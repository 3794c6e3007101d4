"""The run spec, the presets and their layers."""
