"""The slot tagger: Speaker-Sensitive Dual Memory Networks. Nothing here imports ParlAI."""
