"""Both models in live conversations: from Python, over HTTP, and under test."""
