"""A function for each tool of assistant.yaml that does more than search kb.csv."""

import secrets


def book_table(restaurant: str, date: str, time: str, people: int) -> dict[str, str]:
    """Call your booking system here. Return {"error": "…"} if it refuses."""
    return {"reference": f"T{secrets.randbelow(9000) + 1000}"}
