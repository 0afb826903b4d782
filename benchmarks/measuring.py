"""Times real processes, and prints what they did as a table.

A child's peak memory counts from its parent's, so what needs torch runs `in_new_process`.
"""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path
from shlex import split
from tempfile import TemporaryFile
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")
Row = Mapping[str, object]

PROGRAMS = Path(sys.executable).parent
_KB_PER_GB = 2**20


class Cost(NamedTuple):
    seconds: float
    gigabytes: float  # resident, at the peak


def run(command: str, folder: Path, typed: str = "") -> Cost:
    """One of this environment's programs, from its start to its end."""
    program, *arguments = split(command)
    with TemporaryFile("w+") as given, TemporaryFile("w+") as output:
        given.write(typed)
        given.seek(0)
        start = time.perf_counter()
        process = subprocess.Popen(
            [PROGRAMS / program, *arguments], cwd=folder, stdin=given, stdout=output, stderr=output
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - start, status
        if status:
            output.seek(0)
            sys.exit(f"{command} failed:\n{output.read()[-2000:]}")
    return Cost(seconds, usage.ru_maxrss / _KB_PER_GB)


def in_new_process(function: Callable[..., T], *arguments: Any) -> T:
    """So that it finds no warm caches, and its peak memory is its own."""
    with ProcessPoolExecutor(1, get_context("spawn"), _fall_silent) as pool:
        return pool.submit(function, *arguments).result()


def _fall_silent() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def peak_gigabytes(process: int | str = "self") -> float:
    status = Path(f"/proc/{process}/status").read_text()
    return int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) / _KB_PER_GB


@contextmanager
def stopwatch(laps: dict[str, float], name: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    laps[name] = time.perf_counter() - start


def figure(number: object) -> str:
    """Three digits are more than the machine's noise allows."""
    if not isinstance(number, float):
        return f"{number:,}" if isinstance(number, int) else str(number)
    decimals = (number < 100) + (number < 2)
    return f"{number:,.{decimals}f}"


def print_table(rows: Iterable[Row]) -> None:
    for number, row in enumerate(rows):
        if not number:
            print(f"| {' | '.join(row)} |\n{'|---' * len(row)}|")
        print(f"| {' | '.join(map(figure, row.values()))} |", flush=True)
