"""What a pretrained encoder adds to the policy: moves, and likeness to the training turns."""
