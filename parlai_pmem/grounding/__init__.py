"""Reads text as templates and values of the knowledge base. Nothing here imports torch."""
