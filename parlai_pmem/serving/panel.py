"""Deals each judge each case twice, once with each model, and keeps the scores."""

import hashlib
import json
import logging
import random
import secrets
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from fastapi import HTTPException

from parlai_pmem.assistant.assistant import Assistant
from parlai_pmem.assistant.conversation import Conversation
from parlai_pmem.dialogs.events import SYSTEM, USER
from parlai_pmem.dialogs.knowledge_base import name_key
from parlai_pmem.errors import InputError
from parlai_pmem.serving.conversations import check_turn, new_id
from parlai_pmem.serving.journal import Journal
from parlai_pmem.serving.limits import Limits
from parlai_pmem.serving.scores import SIDES, Score, Side, read_scores
from parlai_pmem.serving.study import Case

log = logging.getLogger(__name__)

MAX_JUDGES = 200  # with a round open


class Contender(NamedTuple):
    path: Path
    assistant: Assistant


@dataclass
class Round:
    """One judge's conversation with one model. It stays open until it is scored."""

    judge: str
    case: int
    side: Side
    conversation: Conversation
    id: str = field(default_factory=new_id)
    turns: list[dict[str, str]] = field(default_factory=list)
    answered: dict[str, tuple[str, list[str]]] = field(default_factory=dict)  # by idempotency key


class Panel:
    def __init__(
        self, contenders: Mapping[Side, Contender], cases: Sequence[Case], scores: Path
    ) -> None:
        self.contenders, self.cases, self.limits = contenders, cases, Limits()
        files = [hashlib.sha256(contenders[side].path.read_bytes()).hexdigest() for side in SIDES]
        self._study = hashlib.sha256(json.dumps([files, cases]).encode()).hexdigest()[:16]
        self._rounds: dict[str, Round] = {}  # by judge
        self._scored: dict[str, set[tuple[int, Side]]] = defaultdict(set)
        for score in read_scores(scores) if scores.is_file() else ():
            if score.study != self._study:
                raise InputError(
                    f"{scores}: is from a study with other models, profiles or goals; "
                    "run that one's command again, or name another file with --scores"
                )
            self._scored[score.judge].add((score.case, score.side))
        self._journal = Journal(scores)

    def count_scored(self, judge: str) -> int:
        return len(self._scored.get(name_key(judge), ()))

    def deal(self, judge: str) -> Round | None:
        """The judge's open round, or a new one, or None when all are scored."""
        judge = name_key(judge)
        if judge in self._rounds:
            return self._rounds[judge]
        if len(self._rounds) >= MAX_JUDGES:
            raise HTTPException(429, f"too many judges are at work (the limit is {MAX_JUDGES})")
        scored = self._scored.get(judge, ())
        # In an order for each judge, so that judges who stop early still cover the cases.
        for case in random.Random(judge).sample(range(len(self.cases)), len(self.cases)):
            if left := [side for side in SIDES if (case, side) not in scored]:
                side = secrets.choice(left)  # no seed gives it away
                self._rounds[judge] = Round(judge, case, side, self._start(case, side))
                return self._rounds[judge]
        return None

    def send(self, id: str, text: str, key: str | None = None) -> list[str]:
        """A key that was used before gets the replies that it got then."""
        round = self._find(id)
        if key in round.answered:
            first_text, replies = round.answered[key]
            if first_text != text:
                raise HTTPException(422, "the Idempotency-Key was sent with another text before")
            return replies
        if not text.strip():  # or a conversation in which nothing was said could be scored
            raise HTTPException(422, "the message is empty")
        check_turn(text, sum(turn["speaker"] == USER for turn in round.turns), self.limits)
        replies = [reply.text for reply in round.conversation.send(text).replies if not reply.call]
        round.turns.append({"speaker": USER, "text": text})
        round.turns += ({"speaker": SYSTEM, "text": reply} for reply in replies)
        if key:
            round.answered[key] = text, replies
        return replies

    def score(self, id: str, task_completion: float, satisfaction: float) -> None:
        round = self._find(id)
        if not round.turns:
            raise HTTPException(409, "talk to the assistant before you score it")
        score = Score(
            study=self._study,
            judge=round.judge,
            case=round.case,
            side=round.side,
            model=str(self.contenders[round.side].path),
            task_completion=task_completion,
            satisfaction=satisfaction,
            turns=round.turns,
            **self.cases[round.case]._asdict(),
        )
        try:
            self._journal.append(score.model_dump())
        except OSError as error:
            log.error(f"{self._journal.path}: can't be written: {error.strerror}")
            raise HTTPException(507, "the scores couldn't be saved; try again") from None
        self._scored[round.judge].add((round.case, round.side))
        del self._rounds[round.judge]

    def _start(self, case: int, side: Side) -> Conversation:
        """A baseline may know fewer attributes than the judge is shown."""
        assistant, profile = self.contenders[side].assistant, self.cases[case].profile
        return assistant.start({name: profile.get(name) for name in assistant.ranker.attributes})

    def _find(self, id: str) -> Round:
        for round in self._rounds.values():
            if round.id == id:
                return round
        raise HTTPException(404, "no such round: it was scored, or the server has restarted")
