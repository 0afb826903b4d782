"""Personalized MemN2N as the policy: it scores the actions that a dialog's state allows."""
