"""All that only model files of formats 1 to 3 need."""
