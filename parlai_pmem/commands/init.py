"""`pmem init DIR`: writes a small assistant to edit."""

import shlex
from collections.abc import Mapping
from importlib.resources import files as package_files
from pathlib import Path

from parlai_pmem import files
from parlai_pmem.errors import InputError

STARTER = ("assistant.yaml", "kb.csv", "tools.py", "train.jsonl", "test.jsonl")


def run(folder: Path) -> int:
    starter = package_files("parlai_pmem.authoring") / "starter"
    write_new(folder, {name: (starter / name).read_bytes() for name in STARTER})
    model, tools = (shlex.quote(str(folder / name)) for name in ("model", "tools.py"))
    print(
        f"Wrote {', '.join(STARTER)} in {folder}. Train it, and talk to it:\n\n"
        f"  {training_command(folder)}\n  parlai interactive -mf {model} --tools {tools}"
    )
    return 0


def training_command(folder: Path) -> str:
    words = "parlai train_model -m pmem -t response_ranking --dialogs".split()
    return shlex.join([*words, str(folder), "-mf", str(folder / "model")])


def write_new(folder: Path, contents: Mapping[str, bytes]) -> None:
    paths = {folder.expanduser() / name: content for name, content in contents.items()}
    for path in filter(Path.exists, paths):
        raise InputError(f"{path}: is there already, and is never written over; name a new folder")
    for path, content in paths.items():
        files.replace(path, content)
