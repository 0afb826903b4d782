"""Fetches a corpus's files, each with a pinned hash, into ParlAI's data path."""

import hashlib
import logging
import tarfile
from collections.abc import Sequence
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple

import requests
from filelock import FileLock
from parlai.core import build_data
from requests.adapters import HTTPAdapter, Retry
from tqdm import tqdm

from parlai_pmem.errors import InputError

log = logging.getLogger(__name__)

TIMEOUT = 30  # seconds without an answer
RETRY = Retry(total=3, backoff_factor=0.5, status_forcelist=(429, 500, 502, 503, 504))
CUTS = 20  # that one file's download goes on after


class Pinned(NamedTuple):
    url: str
    name: str  # in the corpus's folder; a .tar.gz is unpacked there
    sha256: str


def ensure(folder: Path, files: Sequence[Pinned]) -> Path:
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


def _build(folder: Path, files: Sequence[Pinned]) -> None:
    missing = [file for file in files if not _is_whole(folder / file.name, file)]
    with requests.Session() as session:
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=RETRY))
        for at, file in enumerate(missing):
            try:
                _fetch(session, file, folder / file.name)
            except requests.RequestException as error:
                raise InputError(_ask_for(missing[at:], folder, error)) from None
    archives = [folder / file.name for file in files if file.name.endswith(".tar.gz")]
    for archive in archives:
        _unpack(archive)
    build_data.mark_done(str(folder))
    for archive in archives:  # only now, or a kill would cost another download
        archive.unlink()


def _fetch(session: requests.Session, file: Pinned, path: Path) -> None:
    log.info(f"Downloading {file.url} to {path}")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(path.name + ".partial")
    # What an earlier run left is gone on with. If that was wrong, once more from the start.
    for _ in range(2 if partial.exists() else 1):
        _complete(session, file.url, partial)
        if _is_whole(partial, file):
            partial.replace(path)
            return
        partial.unlink()
    raise InputError(f"{file.url}: isn't the released file: its SHA-256 isn't {file.sha256}")


def _complete(session: requests.Session, url: str, partial: Path) -> None:
    """`RETRY` covers a request up to its answer's headers. This covers a body that is cut."""
    for cuts in range(CUTS + 1):
        size = partial.stat().st_size if partial.exists() else 0
        # A range of a compressed answer wouldn't fit on to what we have.
        headers = {"Range": f"bytes={size}-", "Accept-Encoding": "identity"} if size else {}
        with session.get(url, headers=headers, stream=True, timeout=TIMEOUT) as answer:
            if size and answer.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                return  # nothing was missing
            answer.raise_for_status()
            try:
                return _receive(answer, partial, size)
            except requests.RequestException:
                if cuts == CUTS:
                    raise


def _receive(answer: requests.Response, partial: Path, size: int) -> None:
    start = size if answer.status_code == HTTPStatus.PARTIAL_CONTENT else 0
    length = int(answer.headers.get("Content-Length", 0))
    total = start + length if length else None
    answer.raw.enforce_content_length = True  # urllib3 1, which ParlAI pins, ignores a short body
    with (
        partial.open("ab" if start else "wb") as target,
        tqdm(desc=partial.stem, initial=start, total=total, unit="B", unit_scale=True) as bar,
    ):
        for chunk in answer.iter_content(1 << 16):
            bar.update(target.write(chunk))


def _ask_for(missing: Sequence[Pinned], folder: Path, error: requests.RequestException) -> str:
    first, *others = missing
    path = folder / first.name
    cause = getattr(error.response, "status_code", type(error).__name__)
    message = f"{first.url}: can't be downloaded ({cause}); fetch it yourself and save it as {path}"
    if path.exists():
        message += f" (the file that is there lacks the SHA-256 {first.sha256})"
    if others:
        message += f"; likewise, from beside it, {', '.join(file.name for file in others)}"
    return message


def _unpack(path: Path) -> None:
    try:
        with tarfile.open(path) as archive:
            archive.extractall(path.parent, filter="data")  # which refuses to leave the folder
    except tarfile.TarError as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path}: can't be unpacked: {cause}") from None


def _is_whole(path: Path, file: Pinned) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest() == file.sha256
