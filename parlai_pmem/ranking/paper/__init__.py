"""The paper's own systems, whose candidates are literal strings: `--grounding false`."""
