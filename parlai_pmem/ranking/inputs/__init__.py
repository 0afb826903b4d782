"""What the policy's network reads: dialogs, items and candidates as tensors."""
