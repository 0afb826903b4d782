"""Fetches a corpus's files, each with a pinned hash, into ParlAI's data path."""

import hashlib
import logging
import tarfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import requests
from filelock import FileLock
from parlai.core import build_data
from tqdm import tqdm

from parlai_pmem.errors import InputError

log = logging.getLogger(__name__)

TIMEOUT = 30  # seconds without an answer


class Pinned(NamedTuple):
    url: str
    name: str  # in the corpus's folder; a .tar.gz is unpacked there
    sha256: str


def ensure(folder: Path, files: Iterable[Pinned]) -> Path:
    """A folder that has ParlAI's mark is taken as it is. Files that are whole are kept."""
    if build_data.built(str(folder)):
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):  # two trainings may start side by side
            if not build_data.built(str(folder)):
                _build(folder, files)
    except OSError as error:
        raise InputError(f"{folder}: can't be written: {error.strerror}; try --datapath") from None
    return folder


def _build(folder: Path, files: Iterable[Pinned]) -> None:
    for file in files:
        path = folder / file.name
        if not path.is_file() or _sha256(path) != file.sha256:
            _fetch(file, path)
        if file.name.endswith(".tar.gz"):
            with tarfile.open(path) as archive:
                archive.extractall(folder, filter="data")
            path.unlink()
    build_data.mark_done(str(folder))


def _fetch(file: Pinned, path: Path) -> None:
    log.info(f"Downloading {file.url} to {path}")
    partial = path.with_name(path.name + ".partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with requests.get(file.url, stream=True, timeout=TIMEOUT) as answer:
            answer.raise_for_status()
            size = int(answer.headers.get("Content-Length", 0)) or None
            with (
                partial.open("wb") as target,
                tqdm(desc=path.name, total=size, unit="B", unit_scale=True) as bar,
            ):
                for chunk in answer.iter_content(1 << 16):
                    bar.update(target.write(chunk))
    except requests.RequestException as error:
        partial.unlink(missing_ok=True)
        cause = getattr(error.response, "status_code", type(error).__name__)
        raise InputError(
            f"{file.url}: can't be downloaded ({cause}); fetch it yourself and save it as {path}"
        ) from None
    if _sha256(partial) != file.sha256:
        partial.unlink()
        raise InputError(f"{file.url}: isn't the released file: its SHA-256 isn't {file.sha256}")
    partial.replace(path)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
