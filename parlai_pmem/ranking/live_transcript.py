"""A live conversation as the model reads it. It is read again when a look-up brings new items."""

import copy
from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

from parlai_pmem.caching import CACHED_LIVE_TEXTS
from parlai_pmem.dialogs.events import SYSTEM, Profile, Turn
from parlai_pmem.grounding.spotter import Spot
from parlai_pmem.ranking import look_ups
from parlai_pmem.ranking.look_ups import LookUp, Row
from parlai_pmem.ranking.transcript import Transcript

if TYPE_CHECKING:
    from parlai_pmem.ranking.ranker import Ranker


class LiveTranscript:
    def __init__(self, ranker: "Ranker", profile: Profile, look_up: LookUp | None) -> None:
        self._stored = self.ranker = ranker  # the second may have this conversation's own items
        self._profile, self._look_up = profile, look_up
        self._read: list[tuple[Turn | None, Sequence[Spot]]] = []
        self._reread()

    def fork(self) -> Self:
        twin = copy.copy(self)
        twin._read, twin.transcript = list(self._read), self.transcript.fork()
        return twin

    def add(self, turn: Turn | None, spots: Sequence[Spot] = ()) -> None:
        """None is a reply that the model doesn't know: it reads only that the user has had one."""
        self._read.append((turn, spots))
        transcript = self.transcript
        if not turn:
            transcript.unanswered = 0
            return
        transcript.add(turn, spots)
        # In a log, such a turn without results may just not have recorded them.
        is_fetch = turn.speaker == SYSTEM and transcript.state.asked in transcript.domain.fetching
        if is_fetch and not turn.results:
            transcript.receive(())

    def results(self, look_up: str) -> tuple[str, ...]:
        state = self.transcript.state
        if not self._look_up:
            return state.values.names(state.look_up(look_up))
        rows = look_ups.ask(self._look_up, state, look_up, self._stored.domain.kb)
        if look_ups.lacks(self.ranker.domain.kb, rows):
            self._take(rows)
        return tuple(row[0] for row in rows)

    def recall_items_in(self, text: str) -> None:
        """Stored items that the user names stay known, though only a few rows are in use."""
        if self.ranker is not self._stored:
            rows = look_ups.named_in(text, self._stored.domain)
            if missing := [row for row in rows if self.ranker.domain.kb.find(row[0]) is None]:
                self._take(missing)

    def _take(self, rows: list[Row]) -> None:
        known = [self.ranker.domain.kb.rows[item - 1] for item in self.transcript.state.items]
        self.ranker = self._stored.over(look_ups.narrowed(self._stored.domain, known + rows))
        self._reread()

    def _reread(self) -> None:
        self.ranker.featurizer.cache_texts(CACHED_LIVE_TEXTS)
        self.transcript = Transcript(self.ranker.featurizer, self._profile)
        self.transcript.state.knows_all_items = not self._look_up
        read, self._read = self._read, []
        for turn, spots in read:
            self.add(turn, spots)
