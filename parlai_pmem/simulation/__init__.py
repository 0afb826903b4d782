"""Measures whole conversations, in which the model lives with its own mistakes."""
