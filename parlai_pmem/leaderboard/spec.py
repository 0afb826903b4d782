"""Reads a leaderboard's YAML file."""

import math
import re
import shlex
from collections.abc import Collection
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from parlai_pmem.dialogs.readers.lines import read_text
from parlai_pmem.errors import InputError, did_you_mean

MEAN = "Mean"  # the column of `mean: true`
Flags = tuple[str, ...]

_SEED = re.compile(r"\d{1,18}")
_UNUSABLE = re.compile("[\0\ud800-\udfff]")  # YAML can escape these, but no command can take them


@dataclass(frozen=True)
class Task:
    name: str
    train: Flags
    eval: Flags
    seeds: list[int]


@dataclass(frozen=True)
class System:
    name: str
    train: Flags  # none for a trained model, or an agent that doesn't learn
    eval: Flags
    tasks: Collection[str]
    published: dict[str, str]  # by task, as they were printed


@dataclass
class Spec:
    name: str
    title: str
    metric: str  # "" for the usual one of each task
    mean: bool
    tasks: list[Task]
    systems: list[System]


def shipped_specs() -> dict[str, Path]:
    folder = Path(str(files("parlai_pmem.leaderboard_specs")))
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def read_spec(path: Path) -> Spec:
    """`path` may also be the name of a shipped spec."""
    if not path.is_file():
        shipped = shipped_specs()
        if path.stem not in shipped or len(path.parts) > 1:
            raise InputError(f"{path}: no such file, nor one of our specs: {', '.join(shipped)}")
        path = shipped[path.stem]
    text = read_text(path)
    try:
        # Nodes keep their line numbers, and a name such as `no` or `007` as it was typed.
        root = yaml.compose(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}:{line}: isn't YAML: {error.problem}") from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:  # such as "\UFFFFFFFF"
        raise InputError(f"{path}: isn't YAML: {str(error).splitlines()[0]}") from None
    except RecursionError:
        raise InputError(f"{path}: nests too deeply") from None
    if root is None:
        raise InputError(f"{path}: is empty")
    return _Reader(path).spec(root)


class _Reader:
    def __init__(self, path: Path) -> None:
        self.path = path

    def spec(self, root: Node) -> Spec:
        keys = ("title", "metric", "seeds", "mean", "flags", "tasks", "systems")
        given = self.mapping(root, keys)
        for key in ("tasks", "systems"):
            if key not in given or not given[key].value:
                raise self.fault(given.get(key, root), f"needs `{key}`")
        seeds = self.seeds(given) or [0]
        tasks = [self.task(*each, seeds) for each in self.named(given["tasks"]).items()]
        mean = "mean" in given and self.boolean(given["mean"])
        names, shared = [task.name for task in tasks], self.flags(given.get("flags"))
        if mean and MEAN in names:
            raise self.fault(given["mean"], f"a task is called {MEAN} too")
        return Spec(
            name=self.path.stem,
            title=self.text(given.get("title")),
            metric=self.text(given.get("metric")),
            mean=mean,
            tasks=tasks,
            systems=[
                self.system(name, node, shared, names)
                for name, node in self.named(given["systems"]).items()
            ],
        )

    def task(self, name: str, node: Node, seeds: list[int]) -> Task:
        given = self.fields(node, "task", ("task", "train", "eval", "seeds"))
        if not (both := self.flags(given.get("task"))):
            raise self.fault(node, f"{name!r} needs `task`")
        both = both if both[0].startswith("-") else ("-t", *both)
        train, evaluation = (both + self.flags(given.get(key)) for key in ("train", "eval"))
        return Task(name, train, evaluation, self.seeds(given) or seeds)

    def system(self, name: str, node: Node, shared: Flags, tasks: list[str]) -> System:
        keys = ("preset", "flags", "model", "eval", "tasks", "published")
        given = self.fields(node, "flags", keys)
        preset, model = self.text(given.get("preset")), self.text(given.get("model"))
        flags = ("-o", preset) * bool(preset) + self.flags(given.get("flags"))
        evaluation = ("-mf", model) * bool(model) + self.flags(given.get("eval"))
        if (model and flags) or not (flags or evaluation):
            raise self.fault(node, f"{name!r} needs a `model` file, or else a `preset` or `flags`")
        if flags and not flags[0].startswith("-"):
            hint = f"`preset: {flags[0]}`, `model: {flags[0]}` or `-m {flags[0]}`"
            raise self.fault(node, f"{flags[0]!r} isn't a flag; write {hint}")
        own = tasks
        if "tasks" in given:
            own = [self.choice(each, tasks) for each in self.items(given["tasks"])]
        figures = self.mapping(given["published"], [*tasks, MEAN]) if "published" in given else {}
        published = {task: self.figure(each) for task, each in figures.items()}
        return System(name, flags and shared + flags, evaluation, own, published)

    def named(self, node: Node) -> dict[str, Node]:
        """In a list, each entry is its own name."""
        if isinstance(node, MappingNode):
            return self.mapping(node)
        return {self.text(each): each for each in self.items(node)}

    def fields(self, node: Node, main: str, keys: Collection[str]) -> dict[str, Node]:
        return {main: node} if isinstance(node, ScalarNode) else self.mapping(node, keys)

    def mapping(self, node: Node, keys: Collection[str] = ()) -> dict[str, Node]:
        if not isinstance(node, MappingNode):
            raise self.fault(node, "expected lines of `name: value`")
        found = {}
        for key, value in node.value:
            name = self.choice(key, keys) if keys else self.text(key)
            if name in found:
                raise self.fault(key, f"{name!r} is given twice")
            found[name] = value
        return found

    def items(self, node: Node) -> list[Node]:
        return node.value if isinstance(node, SequenceNode) else [node]

    def text(self, node: Node | None) -> str:
        if node is not None and not isinstance(node, ScalarNode):
            raise self.fault(node, "expected one line of text")
        text = str(node.value).strip() if node else ""
        if found := _UNUSABLE.search(text):
            raise self.fault(node, f"{found[0]!r} isn't a character of text")
        return text

    def choice(self, node: Node, known: Collection[str]) -> str:
        if (word := self.text(node)) not in known:
            hint = did_you_mean(word, known) or f"; use {', '.join(known)}"
            raise self.fault(node, f"{word!r} is unknown here{hint}")
        return word

    def flags(self, node: Node | None) -> Flags:
        if isinstance(node, SequenceNode):
            return tuple(map(self.text, node.value))
        text = self.text(node)
        try:
            return tuple(shlex.split(text))
        except ValueError as error:
            raise self.fault(node, f"{text!r}: {error}") from None

    def boolean(self, node: Node) -> bool:
        answer = yaml.SafeLoader.bool_values.get(self.text(node).lower())
        if answer is None:
            raise self.fault(node, "expected true or false")
        return bool(answer)

    def seeds(self, given: dict[str, Node]) -> list[int]:
        texts = list(map(self.text, self.items(given["seeds"]))) if "seeds" in given else []
        if not all(map(_SEED.fullmatch, texts)) or isinstance(given.get("seeds"), ScalarNode):
            raise self.fault(
                given["seeds"], "expected seeds as a list of whole numbers, as in [0, 1, 2]"
            )
        return list(dict.fromkeys(map(int, texts)))

    def figure(self, node: Node) -> str:
        text = self.text(node).removesuffix("%").strip()
        try:
            if math.isfinite(float(text)):
                return text
        except ValueError:
            pass
        raise self.fault(node, f"{text!r} isn't a number")

    def fault(self, node: Node | None, cause: str) -> InputError:
        return InputError(f"{self.path}:{node.start_mark.line + 1 if node else 1}: {cause}")
