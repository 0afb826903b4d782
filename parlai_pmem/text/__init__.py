"""Text, before it means anything: tokens, phrases, near spellings, and English's own cues."""
