"""The demo's tools. They keep nothing: a reference is a hash of its booking."""

import zlib
from typing import Any

from parlai_pmem.tools.running import Functions


def book(tour: str, day: str, people: int, price: float) -> dict[str, Any]:
    number = zlib.crc32(f"{tour} {day} {people}".encode())
    return {"reference": f"T{10_000 + number % 90_000}", "total": round(price * people, 2)}


def cancel(reference: str) -> dict[str, Any]:
    return {"status": "cancelled"}


# By a corpus's `shipped_tools`.
SHIPPED_TOOLS: dict[str, Functions] = {"demo": {"book": book, "cancel": cancel}}
