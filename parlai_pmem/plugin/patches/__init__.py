"""The few functions of ParlAI that we stand in for, without changing its files."""
