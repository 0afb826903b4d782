"""The whole model in one file, its training, and the live loop with its tools."""
