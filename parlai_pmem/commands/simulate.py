"""`pmem simulate`: how often a whole conversation succeeds, with a simulated or recorded user."""

import random
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import mean

import torch
from tqdm import tqdm

from parlai_pmem.assistant.assistant import Assistant
from parlai_pmem.authoring.project import read_project
from parlai_pmem.dialogs.events import Dialog
from parlai_pmem.errors import InputError
from parlai_pmem.model_zoo.store import data_path
from parlai_pmem.simulation.babi_world import BabiWorld
from parlai_pmem.simulation.demo_world import DemoWorld
from parlai_pmem.simulation.people import Sentences, read_sentences
from parlai_pmem.simulation.replay import Replay, replay
from parlai_pmem.simulation.user import Outcome, User
from parlai_pmem.simulation.world import World
from parlai_pmem.tools.running import load_functions

Exchanges = Sequence[tuple[str, Sequence[str]]]
Figures = dict[str, str]


def run(
    model: Path,
    tagger: Path | None,
    tools: Path | None,
    task: str,
    dialogs: Path | None,
    conversations: int,
    typos: float,
    changes: float,
    people: bool,
    seed: int,
    show: int,
) -> int:
    if dialogs and changes:
        raise InputError("--changes: a recorded user can't change their mind; it needs -t")
    if dialogs and people:
        raise InputError("--people: a recorded user has their own sentences; it needs -t")
    torch.set_num_threads(1)  # more only slow a single turn down
    assistant = Assistant.load(model, tagger, tools=load_functions(tools) if tools else None)
    # One generator each, so that a user is the same whatever was said to the others.
    rngs = [random.Random(f"{seed} {number}") for number in range(conversations)]
    if dialogs:
        corpus = read_project(dialogs)
        assistant.ranker.follow_kb(corpus.kb)
        recorded = corpus.dialogs("test")[:conversations]
        figures, failures = _replay(assistant, recorded, rngs, typos)
    else:
        world, sentences = _world(task), _peoples_sentences() if people else None
        users = [User(world, rng, typos, changes, sentences) for rng in rngs]
        figures, failures = _simulate(assistant, users)
    for exchanges in failures[:show]:
        for text, replies in exchanges:
            print(f"user:   {text}", *(f"system: {reply}" for reply in replies), sep="\n")
        print()
    for name, figure in figures.items():
        print(f"{name:<40}{figure:>8}")
    return 0


def _world(task: str) -> World:
    if task == "response_ranking:demo":
        return DemoWorld()
    if not re.match(r"personalized_babi:(small|full):5( |$)", task):
        raise InputError(
            f"-t {task}: has no simulated user; use personalized_babi:small:5 or "
            "response_ranking:demo, or replay your own test split with --dialogs DIR"
        )
    from parlai_pmem.plugin.teachers.task_corpus import task_corpus  # only this needs ParlAI

    return BabiWorld(task_corpus(task))


def _peoples_sentences() -> Sentences:
    from parlai_pmem.plugin.teachers import download, sources  # these need ParlAI

    return read_sentences(download.ensure(data_path() / "people" / "sgd-calls", sources.SGD_CALLS))


def _simulate(assistant: Assistant, users: Sequence[User]) -> tuple[Figures, list[Exchanges]]:
    talks = [user.talk_to(assistant) for user in tqdm(users, leave=False, disable=None)]
    outcomes = [outcome for outcome, _ in talks]
    successes = [each.turns_to_success for each in outcomes if each.turns_to_success]
    figures = {
        "Simulated conversations": str(len(outcomes)),
        "Task completed": _percent(bool(each.turns_to_success) for each in outcomes),
        "Wrong bookings": _percent(each.has_wrong_booking for each in outcomes),
        "Turns to success": f"{mean(successes):.1f}" if successes else "",
        "Tone fits, in every reply": _percent(bool(each.tone_fits) for each in outcomes),
        "First recommendation fits": _percent(each.first_offer_fits for each in outcomes),
        "Contact fits, after success": _percent(
            each.contact_fits for each in outcomes if each.turns_to_success
        ),
        "Turns that fell back": _fallback_rate(outcomes),
    }
    return figures, [
        exchanges
        for each, exchanges in talks
        if each.has_wrong_booking or not each.turns_to_success
    ]


def _replay(
    assistant: Assistant, dialogs: Sequence[Dialog], rngs: Sequence[random.Random], typos: float
) -> tuple[Figures, list[Exchanges]]:
    shown = tqdm(dialogs, leave=False, disable=None)
    talks = [replay(assistant, each, typos, rng) for each, rng in zip(shown, rngs, strict=False)]
    replays = [each for each, _ in talks]
    figures = {
        "Replayed conversations": str(len(replays)),
        "Every reply as recorded": _percent(each.is_same for each in replays),
        "Last item named as recorded": _percent(
            each.last_item_is_right for each in replays if each.last_item_is_right is not None
        ),
        "Turns that fell back": _fallback_rate(replays),
    }
    return figures, [exchanges for each, exchanges in talks if not each.is_same]


def _fallback_rate(talks: Sequence[Outcome | Replay]) -> str:
    turns = sum(each.turns for each in talks)
    return f"{sum(each.fallbacks for each in talks) / turns:.2%}" if turns else ""


def _percent(cases: Iterable[bool]) -> str:
    return f"{mean(listed):.1%}" if (listed := list(cases)) else ""
