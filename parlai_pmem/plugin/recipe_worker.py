"""A zoo recipe's worker process: one `train_model`. Progress goes to stderr, JSON to stdout."""

import json
import os
import shutil
import sys
import threading
import time
from pathlib import Path
from typing import Any


def main(model: Path, flags: list[str]) -> None:
    model.parent.mkdir()  # a new folder, so that all in it is ours to remove
    # On Windows, a library's import looks at stdin, and would wait for a thread that reads it.
    from_parent = os.dup(sys.stdin.fileno())
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
    threading.Thread(target=_end_with_parent, args=(model.parent, from_parent), daemon=True).start()
    with os.fdopen(os.dup(sys.stdout.fileno()), "w") as to_parent:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        json.dump(_train([*flags, "-mf", str(model)]), to_parent)


def _train(flags: list[str]) -> dict[str, Any]:
    # Only now, as ParlAI looks at stdout when it is imported.
    from parlai.core.metrics import dict_report
    from parlai.core.script import superscript_main

    from parlai_pmem.devices import use_one_thread

    use_one_thread()
    try:
        # As the card's command does: an import that came later would draw on the seeded numbers.
        _, report = superscript_main(["train_model", *flags])
    except SystemExit as stop:
        return {"failure": str(stop).removeprefix("error: ")}
    return {"report": dict_report(report), "cpu_seconds": time.process_time()}


def _end_with_parent(folder: Path, from_parent: int) -> None:
    """The parent holds stdin open. After a kill, nothing trains on unseen, and nothing is left."""
    os.read(from_parent, 1)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
