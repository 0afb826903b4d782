"""Specs for `pmem leaderboard`: the tables of the two papers."""
