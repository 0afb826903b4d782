"""Whether any answered turn is lost, or any booking doubled, while servers are killed.

    python benchmarks/server_kills.py FOLDER [--store URL]

Two servers share a store and a log. Each client books cabs through either, and sends a turn again
until it has an answer. One answer in ten is thrown away, as if the network had lost it.
"""

import argparse
import json
import random
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from uuid import uuid4

from measuring import print_table

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

import cabs
from servers import pmem


class Fleet:
    def __init__(self, arguments: list[object], stack: ExitStack) -> None:
        self.start = lambda: stack.enter_context(pmem("serve", *arguments))
        self.servers = [self.start(), self.start()]
        self.answered: dict[str, list[list[str]]] = {}  # by id, each turn's text and replies
        self.turns = self.kills = 0

    def replace_one(self) -> None:
        at = random.randrange(len(self.servers))
        self.servers[at].process.kill()
        self.kills += 1
        self.servers[at] = self.start()

    def call(self, method: str, path: str, body: object = None) -> dict:
        headers = {"Idempotency-Key": uuid4().hex}
        while True:
            connection = HTTPConnection(random.choice(self.servers).url.removeprefix("http://"))
            with suppress(OSError, HTTPException):
                connection.request(method, path, json.dumps(body), headers)
                response = connection.getresponse()
                answer = json.loads(response.read())
                if response.status < 500 and random.random() > 0.1:
                    return answer
            time.sleep(0.05)

    def book(self) -> None:
        id = self.call("POST", "/conversations")["id"]
        self.answered[id] = []
        for text in (f"A cab to {random.choice(cabs.TOWNS)} for {random.randint(1, 6)}", "Yes"):
            replies = self.call("POST", f"/conversations/{id}/turns", {"text": text})["replies"]
            self.answered[id].append([text, *filter(None, (each["text"] for each in replies))])
            self.turns += 1
        self.call("DELETE", f"/conversations/{id}")


def main(folder: Path, store: str | None, turns: int, clients: int, kills: int) -> None:
    model = folder / "model" if (folder / "model").exists() else cabs.train(folder)
    (folder / "tools.py").write_text(cabs.TOOLS)
    for name in ("log", "bookings"):
        (folder / name).write_text("")
    flags = ["--tools", folder / "tools.py", "--log", folder / "log"]
    with ExitStack() as stack, ThreadPoolExecutor(clients) as pool:
        fleet = Fleet([model, *flags, "--store", store or folder / "store"], stack)

        def keep_booking() -> None:
            while fleet.turns < turns or fleet.kills < kills:
                fleet.book()

        working = [pool.submit(keep_booking) for _ in range(clients)]
        while fleet.kills < kills:
            time.sleep(random.random())
            fleet.replace_one()
        for each in working:
            each.result()

    dialogs = list(map(json.loads, (folder / "log").read_text().splitlines()))
    logged = {each["id"]: [t["text"] for t in each["turns"] if "text" in t] for each in dialogs}
    said = {id: [text for turn in own for text in turn] for id, own in fleet.answered.items()}
    bookings = Counter(key.rpartition(".")[2] for key in (folder / "bookings").read_text().split())
    row = {
        "Turns": fleet.turns,
        "Kills": fleet.kills,
        "Conversations that the log lacks or alters": sum(logged.get(i) != said[i] for i in said),
        "Logged twice": len(dialogs) - len(logged),
        "Bookings": len(bookings),
        "Doubled": bookings.total() - len(bookings),
        "Told as unknown": sum(not own[-1].startswith("Booked") for own in said.values()),
    }
    print_table([row])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda name: Path(name).resolve())
    parser.add_argument("--store", metavar="URL", help="Default: an SQLite file in the folder.")
    for name, default in {"turns": 10_000, "clients": 50, "kills": 20}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    main(**vars(parser.parse_args()))
