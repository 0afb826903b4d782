"""A dialog's state, replayed from its events."""
