"""A folder and its assistant, while a builder corrects it. Each change is saved, then learnt."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from parlai_pmem.assistant.assistant import Assistant
from parlai_pmem.assistant.choices import run_alone
from parlai_pmem.assistant.conversation import Answer, Conversation
from parlai_pmem.assistant.dry_runs import SampleCalls, trials
from parlai_pmem.assistant.ranker import Ranker
from parlai_pmem.assistant.relearning import relearnt
from parlai_pmem.authoring import editing
from parlai_pmem.authoring.editing import Change
from parlai_pmem.authoring.project import read_project
from parlai_pmem.dialogs.corpus import Corpus
from parlai_pmem.dialogs.events import Dialog, Profile, UserTurn
from parlai_pmem.dialogs.readers.lessons import LESSONS_FILE, lesson_line
from parlai_pmem.errors import InputError
from parlai_pmem.text import english
from parlai_pmem.text.tokens import phrase

_NAMING_WORDS = 4
MOST_LOGS = 200


class Doubtful(NamedTuple):
    dialog: Dialog
    certainty: float  # of its least certain turn; 0 if one is declined


class Classroom:
    def __init__(self, folder: Path, ranker: Ranker, logs: Sequence[Dialog] = ()) -> None:
        self.folder, self.logs = folder, logs[-MOST_LOGS:]
        self._done: list[tuple[list[Change], Assistant, Corpus]] = []  # with what was before
        self.corpus = read_project(folder).with_held_out()
        self.assistant = Assistant(ranker)
        self._samples = [call for dialog in self.corpus.dialogs("train") for call in dialog.calls]
        self._samples = [call for call in self._samples if call.result and not call.result.error]

    @property
    def can_undo(self) -> bool:
        return bool(self._done)

    @property
    def file(self) -> Path:
        assert self.corpus.assistant_file
        return self.corpus.assistant_file

    def hold(self, profile: Profile, now: str | None, said: Sequence[str]) -> list[Answer]:
        conversation = self.assistant.opened(profile, now)
        return [self._send(conversation, text) for text in said]

    def doubtful(self) -> list[Doubtful]:
        """The logged conversations, least certain first."""
        return sorted(map(self._judged, self.logs), key=lambda each: each.certainty)

    # Changes.

    def correct(
        self, profile: Profile, now: str | None, said: Sequence[str], name: str, text: str
    ) -> None:
        """The last of `said` should get the reply or tool of that name, or else a new `text`."""
        conversation, domain = self.assistant.opened(profile, now), self.assistant.ranker.domain
        for earlier in said[:-1]:
            self._send(conversation, earlier)
        only_answers = self.assistant.ranker.policy.featurizer.only_answers
        reply = next((each for each in domain.replies if each.name == name), None)
        if not (text or reply or name in domain.tools):
            raise InputError(f"there is no reply or tool {name!r:.60}")
        with self._changing() as make:
            if text:
                make(editing.with_new_reply(self.file, name := self._new_name(text), text))
            is_question = not said[1:] or only_answers or english.asks(said[-1])
            is_example = bool(is_question if text else reply and reply.asked_as)
            make(editing.with_example(self.file, name if is_example else None, said[-1]))
            dialog = conversation.dialog.with_turns(
                [*conversation.dialog.turns, UserTurn(said[-1])]
            )
            line = lesson_line(dialog, name, is_tool=not (text or reply))
            make(editing.with_line(self.folder / LESSONS_FILE, line))

    def reword(self, name: str, place: int, text: str) -> None:
        with self._changing() as make:
            make(editing.with_wording(self.file, name, place, text))

    def drop(self, name: str) -> None:
        with self._changing() as make:
            make(editing.without_reply(self.file, name))

    def add_synonym(self, slot: str, value: str, words: str) -> None:
        synonyms = self.assistant.ranker.domain.synonyms
        learnt = [
            way for way, own, meant in synonyms if (own, phrase(meant)) == (slot, phrase(value))
        ]
        with self._changing() as make:
            make(editing.with_synonym(self.file, slot, value, words, learnt))

    def undo(self) -> None:
        if not self._done:
            raise InputError("there is nothing to undo")
        changes, assistant, corpus = self._done[-1]
        while changes:
            changes[-1].undo()
            changes.pop()
        self._done.pop()
        self.assistant, self.corpus = assistant, corpus

    @contextmanager
    def _changing(self) -> Iterator[Callable[[Change], None]]:
        """A change that training would refuse is taken back."""
        changes: list[Change] = []

        def make(change: Change) -> None:
            change.apply()
            changes.append(change)

        self._done.append((changes, self.assistant, self.corpus))
        try:
            yield make
            self.corpus = read_project(self.folder, is_brief=True).with_held_out()
            self.assistant = Assistant(relearnt(self.assistant.ranker, self.corpus))
        except Exception:
            self.undo()
            raise

    def _send(self, conversation: Conversation, text: str) -> Answer:
        return run_alone(
            conversation.steps(text, SampleCalls(self.assistant.backend, self._samples))
        )

    def _judged(self, dialog: Dialog) -> Doubtful:
        known = self.assistant.ranker.attributes
        profile = {name: value for name, value in dialog.profile.items() if name in known}
        try:
            conversation = self.assistant.opened(profile, dialog.now)
        except InputError:
            return Doubtful(dialog, 0)
        answers = (each.answer for each in trials(self.assistant.backend, conversation, dialog))
        # The live loop's own sentences have no probability.
        certainties = (0 if a.fell_back else a.replies[0].probability or 1 for a in answers)
        return Doubtful(dialog, min(certainties, default=1))

    def _new_name(self, text: str) -> str:
        taken = {each.name for each in self.assistant.ranker.domain.replies}
        words = [word for word in phrase(text).split() if word.isalpha()]
        name = "_".join(words[:_NAMING_WORDS]) or "reply"
        while name in taken:
            name += "_"
        return name
