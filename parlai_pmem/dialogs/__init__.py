"""Dialogs, knowledge bases and their readers. Nothing here imports torch or ParlAI."""
