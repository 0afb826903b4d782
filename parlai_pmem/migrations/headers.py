"""Formats 1 and 2 have a CRC of their tensors for a checksum, and their training beside it."""

import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any


def is_unsigned(header: Mapping[str, Any]) -> bool:
    """No checksum covers such a header, so it may have no other fields."""
    return header.keys() == {"format", "kind", "crc32"}


def has_its_crc(header: Mapping[str, Any], tensors: Mapping[str, Any]) -> bool:
    checksum = 0
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].numpy().tobytes(), checksum)
    return bool(checksum == header["crc32"])


def training_of(
    header: Mapping[str, Any], path: Path, metric: str | None, read_json: Callable[[Path], Any]
) -> Mapping[str, Any]:
    """The data's fingerprint and the validation score, as today's header has them."""
    if is_unsigned(header):
        score = read_json(Path(f"{path}.trainstats")).get("best_valid")
        data = read_json(Path(f"{path}.opt")).get("trained_on")
        score = score if isinstance(score, int | float) else None
        return {"data": data, "metric": metric, "score": score}
    training = dict(header.get("training", {}))
    # These models say only exact strings, so the two metrics are one.
    if header["format"] <= 3 and (training.get("metric"), metric) == (
        "accuracy",
        "action_accuracy",
    ):
        training["metric"] = metric
    return training
