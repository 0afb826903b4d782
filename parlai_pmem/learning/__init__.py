"""Works out a `Domain` from logs: its slots, tools and replies. It needs no torch."""
