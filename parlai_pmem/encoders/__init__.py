"""Pretrained transformers, which both models read text with."""
