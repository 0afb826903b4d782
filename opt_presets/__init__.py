"""Presets for `parlai ... -o NAME`: one file of options for each system."""
