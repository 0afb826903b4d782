"""Personalized MemN2N: picks the next response for this user. Nothing here imports ParlAI."""
