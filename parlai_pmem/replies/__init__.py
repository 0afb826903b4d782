"""What an assistant may say: templates, their conditions, and assistant.yaml."""
