"""The demo domain: an assistant that books guided tours."""
