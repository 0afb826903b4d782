"""The speed and the memory of a real `pmem serve` process. It needs Linux and an idle machine.

    python benchmarks/server_load.py MODEL --dialogs DIR [--tagger MODEL]

Each client says the user's turns of one test dialog (by default the demo's), first alone, and then
again and again beside all the others. Then conversations are opened and left.
"""

import argparse
import asyncio
import json
import random
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

from measuring import PROGRAMS, peak_gigabytes

from parlai_pmem.dialogs.events import USER, Dialog
from parlai_pmem.dialogs.readers.folder import read_folder
from parlai_pmem.serving.limits import Limits


class Refused(Exception):
    pass


class Client:
    """Just enough HTTP. A library's client would take more of the two cores than the server."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer = reader, writer

    @classmethod
    async def connect(cls, port: int) -> "Client":
        return cls(*await asyncio.open_connection("127.0.0.1", port))

    async def call(self, method: str, path: str, body: Any = None) -> bytes:
        content = json.dumps(body)
        head = f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(content)}"
        self.writer.write(f"{head}\r\n\r\n{content}".encode())
        head = (await self.reader.readuntil(b"\r\n\r\n")).decode()
        answer = await self.reader.readexactly(int(re.findall(r"content-length: (\d+)", head)[0]))
        if not head.startswith("HTTP/1.1 200"):
            raise Refused(json.loads(answer)["detail"])
        return answer

    async def talk(self, dialog: Dialog, texts: Sequence[str], end: bool = True) -> list[bytes]:
        started = await self.call("POST", "/conversations", {"profile": dict(dialog.profile)})
        path = f"/conversations/{json.loads(started)['id']}"
        answers = [await self.call("POST", f"{path}/turns", {"text": text}) for text in texts]
        if end:
            await self.call("DELETE", path)
        return answers


def said(dialog: Dialog) -> list[str]:
    return [turn.text for turn in dialog.turns if turn.speaker == USER]


class Load(NamedTuple):
    rate: float  # turns a second
    differing: int  # answers unlike those given alone
    errors: list[BaseException]


async def crowd(port: int, dialogs: Sequence[Dialog], seconds: float) -> Load:
    first = await Client.connect(port)
    alone = [await first.talk(dialog, said(dialog)) for dialog in dialogs]
    counts: Counter[str] = Counter()
    began = time.perf_counter()

    async def repeat(dialog: Dialog, expected: list[bytes]) -> None:
        client = await Client.connect(port)
        while time.perf_counter() - began < seconds:
            answers = await client.talk(dialog, said(dialog))
            counts["turns"] += len(answers)
            counts["differing"] += sum(a != b for a, b in zip(answers, expected, strict=True))

    outcomes = await asyncio.gather(*map(repeat, dialogs, alone), return_exceptions=True)
    rate = counts["turns"] / (time.perf_counter() - began)
    return Load(rate, counts["differing"], list(filter(None, outcomes)))


async def open_and_leave(port: int, dialogs: Sequence[Dialog], options: argparse.Namespace) -> None:
    client, rng = await Client.connect(port), random.Random(0)
    words = [word for dialog in dialogs for text in said(dialog) for word in text.split()]
    longest = Limits.max_characters
    opened = 0
    try:
        for dialog in islice(cycle(dialogs), options.conversations):
            texts = said(dialog)[: options.turns]
            texts += (
                " ".join(rng.choices(words, k=longest))[:longest] for _ in range(options.long_turns)
            )
            await client.talk(dialog, texts, end=False)
            opened += 1
    except Refused as refusal:
        print(f"Refused: {refusal}")
    print(f"Conversations opened and left: {opened:,}")


@contextmanager
def serving(arguments: Sequence[str]) -> Iterator[tuple[int, int]]:
    """The server's process id and port."""
    command = [PROGRAMS / "pmem", "serve", *arguments, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            if not (address := server.stdout and server.stdout.readline()):
                sys.exit("The server didn't start.")
            yield server.pid, int(address.rpartition(":")[2])
        finally:
            server.terminate()


def main() -> int:
    from parlai_pmem.plugin.teachers.task_corpus import task_corpus  # ParlAI is slow to import

    parser = argparse.ArgumentParser(description=__doc__, epilog="The rest goes to pmem serve.")
    parser.add_argument("model")
    parser.add_argument("--dialogs", type=Path, metavar="DIR")
    parser.add_argument(
        "-t", "--task", default="response_ranking:demo", help="In place of --dialogs."
    )
    parser.add_argument("--clients", type=int, default=50)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--conversations", type=int, default=10_000, help="To open and leave.")
    parser.add_argument("--turns", type=int, default=2, help="Of its dialog, in each of those.")
    parser.add_argument("--long-turns", type=int, default=0, help="Then, of the longest allowed.")
    options, for_server = parser.parse_known_args()
    corpus = read_folder(options.dialogs) if options.dialogs else task_corpus(options.task)
    dialogs = corpus.dialogs("test")

    scripts = list(islice(cycle(dialogs), options.clients))
    with serving([options.model, *for_server]) as (pid, port):
        rate, differing, errors = asyncio.run(crowd(port, scripts, options.seconds))
        print(f"{len(scripts)} clients at once: {rate:.0f} turns a second")
        print(f"Answers unlike those given alone: {differing}. Errors: {errors[:5] or 'none'}")
        before = peak_gigabytes(pid)
        asyncio.run(open_and_leave(port, dialogs, options))
        print(f"Peak resident memory: {before:.2f} GB before, {peak_gigabytes(pid):.2f} GB after")
    return bool(differing or errors)


if __name__ == "__main__":
    sys.exit(main())
