"""What clients may ask of a server. Each field is also a flag of `pmem serve`."""

from dataclasses import dataclass

from parlai_pmem.config import option


@dataclass(frozen=True)
class Limits:
    max_conversations: int = option(20_000, "Conversations open at once.")
    max_megabytes: int = option(1024, "Memory for all open conversations together.")
    max_turns: int = option(200, "Turns that a user may send in one conversation.")
    max_characters: int = option(1000, "Characters in one turn.")
    max_body_bytes: int = option(16_384, "Bytes in one request's body.")
    max_history_bytes: int = option(500_000, "The same, for /v1/chat/completions.")
    idle_seconds: float = option(1800, "A conversation expires after this long without a call.")
