"""Our tasks, their metrics and their downloads."""
