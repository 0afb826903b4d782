"""All that imports ParlAI: the agents, the teachers, and how ParlAI comes to find them."""
