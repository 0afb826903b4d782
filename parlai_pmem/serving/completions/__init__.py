"""`POST /v1/chat/completions`: the chat format of OpenAI, whose client sends the whole history."""
