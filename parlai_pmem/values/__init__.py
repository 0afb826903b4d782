"""From a stretch of text to a value: the knowledge base's, a synonym's, a number, a date."""
