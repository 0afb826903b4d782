"""Where conversations' events are kept: in SQLite, or in Redis."""
