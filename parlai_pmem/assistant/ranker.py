"""A trained `-m pmem` as users call it: `Ranker.load`, `predict` and `start`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date, datetime
from pathlib import Path
from typing import Any, Self

from parlai_pmem.assistant.backend import Backend, LookUp
from parlai_pmem.assistant.choices import ALTERNATIVES
from parlai_pmem.assistant.conversation import Conversation
from parlai_pmem.assistant.model import AssistantModel
from parlai_pmem.assistant.outside_values import linked_profile
from parlai_pmem.bulk import without_collections
from parlai_pmem.devices import Device, one_thread
from parlai_pmem.dialogs.events import Dialog, Turn
from parlai_pmem.dialogs.knowledge_base import name_key
from parlai_pmem.dialogs.readers.jsonl import parse_dialogs
from parlai_pmem.dialogs.readers.records import parse_now, parse_profile, parse_text
from parlai_pmem.errors import InputError, did_you_mean
from parlai_pmem.ranking.ranking import Reply
from parlai_pmem.tools.running import Functions

Now = str | date | datetime | None  # None: the clock's


class Chat:
    """A conversation that gives only its replies."""

    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation

    def send(self, text: str) -> list[Reply]:
        """Those up to the user's next turn: at least one, look-ups and calls included."""
        return self.conversation.send(text).replies

    @property
    def turns(self) -> tuple[Turn, ...]:
        return self.conversation.dialog.turns


class Ranker(AssistantModel):
    """Picks the next response or call for this user's profile."""

    @classmethod
    @without_collections()
    def load(
        cls,
        path: str | Path,
        kb: str | Path | None = None,
        *,
        fallback: str | None = None,
        no_match: str | None = None,
        caution: float | None = None,
        device: Device = None,
    ) -> Self:
        """`kb` names a CSV file that takes the place of the stored knowledge base."""
        ranker = super().load(path, device=device)
        if kb is not None:
            ranker.swap_kb(Path(kb))
        texts: dict[str, Any] = {"fallback": fallback, "no_match": no_match}
        given: dict[str, Any] = {n: parse_text(t) for n, t in texts.items() if t is not None}
        given |= {} if caution is None else {"caution": caution}
        ranker.config = replace(ranker.config, **given)
        return ranker

    def predict(
        self, dialogs: Iterable[Mapping[str, Any] | Dialog], alternatives: int = ALTERNATIVES
    ) -> list[list[Reply]]:
        """For each dialog, a reply for each system turn, from the turns before it alone."""
        with one_thread(self.is_small):
            with without_collections():
                examples = self.examples(list(map(self._linked, parse_dialogs(dialogs))))
            rankings = self.policy.rank_dialogs(examples)
            replies = (reply for ranking in rankings for reply in ranking.replies(alternatives))
            return [[next(replies) for _ in each.examples] for each in examples]

    def start(
        self,
        profile: Mapping[str, Any] | None = None,
        look_up: LookUp | None = None,
        *,
        tools: Functions | None = None,
        now: Now = None,
    ) -> Chat:
        """`look_up` answers the look-ups, in place of the knowledge base."""
        backend, dialog = Backend(self, tools, look_up), self.opening(profile, now)
        backend.check()
        return Chat(Conversation(backend, self.reading(dialog), dialog))

    def opening(self, profile: Mapping[str, Any] | None, now: Now = None) -> Dialog:
        """A live dialog before its first turn."""
        given = parse_profile(profile or {})
        for attribute in given:
            if name_key(attribute) not in self.attributes:
                known = ", ".join(self.attributes) or "none"
                raise InputError(
                    f"unknown profile attribute {attribute!r} (the model knows {known})"
                    + did_you_mean(attribute, self.attributes)
                )
        moment = None if now is None else parse_now(now)
        if not moment and self.domain.reads_dates:
            moment = datetime.now()  # so that a log of the conversation tells what "today" was
        return Dialog((), linked_profile(given, self.domain), now=moment)

    def _linked(self, dialog: Dialog) -> Dialog:
        try:
            profile = linked_profile(dialog.profile, self.domain)
        except InputError as error:
            raise InputError(f"{dialog.place}: {error}") from None
        return dialog if profile == dialog.profile else replace(dialog, profile=profile)
