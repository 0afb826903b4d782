"""Models that are named, as zoo:pmem/demo/model: their cards, their places, their training."""
