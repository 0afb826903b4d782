"""Runs a grid of systems, tasks and seeds, and tabulates it."""
