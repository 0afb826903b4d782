"""Times every interface, beside its peers, and prints the tables of docs/performance.md.

It needs Linux, an idle machine, the `encoder` extra for the tagger's peer, and about 40 minutes.
Commands run on a GPU if there is one.
"""

import argparse
import os
from collections.abc import Callable, Iterable
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import interfaces
import peers
import scale
from measuring import Row, in_new_process, print_table

TABLES: dict[str, Callable[[Path], Iterable[Row]]] = {
    "peers": peers.table,
    "interfaces": interfaces.table,
    "growth": scale.growth,
    "catalogs": scale.catalogs,
    "tagger": lambda _: in_new_process(_table_of, "tagger_speed"),
    "tagger_growth": lambda _: in_new_process(_table_of, "tagger_growth"),
    "operators": lambda _: in_new_process(_table_of, "operators"),
}


def _table_of(module: str) -> list[Row]:
    return list(import_module(module).table())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"Of {', '.join(TABLES)}.")
    names = parser.parse_args().tables or list(TABLES)
    if unknown := set(names) - TABLES.keys():
        parser.error(f"no such table: {', '.join(unknown)}")
    here = str(Path(__file__).resolve().parent)  # where ParlAI finds the bare agent
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.getenv("PYTHONPATH"), here]))
    with TemporaryDirectory() as folder:
        for name in names:
            print(f"\n## {name}\n", flush=True)
            print_table(TABLES[name](Path(folder)))


if __name__ == "__main__":
    main()
