"""A dialog as a model has read it so far: by its taggers, and then by its policy."""

import copy
from collections.abc import Sequence
from datetime import datetime
from typing import Self

from parlai_pmem.dialogs.events import Dialog, Profile, Say, Span, SystemTurn, Turn, UserTurn
from parlai_pmem.ranking.inputs.featurizer import Featurizer
from parlai_pmem.ranking.inputs.transcript import Transcript
from parlai_pmem.replies.templates import Action
from parlai_pmem.tagging.tagger import Tagger
from parlai_pmem.tracking.rendering import for_tagger
from parlai_pmem.tracking.understanding import Tag, meet

_LEAST_PROBABILITY = 0.5  # of a span that the policy is given
_DIALOGS_AT_ONCE = 256


class Reading:
    def __init__(
        self,
        featurizer: Featurizer,
        taggers: Sequence[Tagger],
        profile: Profile,
        known: Sequence[str] = (),
        now: datetime | None = None,
    ) -> None:
        self.transcript = Transcript(featurizer, profile, known, now)
        self.taggings = [tagger.start() for tagger in taggers]

    def fork(self) -> Self:
        """A copy that can go on without changing this one."""
        twin = copy.copy(self)
        twin.transcript, twin.taggings = self.transcript.fork(), list(map(copy.copy, self.taggings))
        return twin

    def add_system_turn(self, turn: SystemTurn, action: Action | None = None) -> None:
        transcript = self.transcript
        if self.taggings and isinstance(turn, Say):
            action = action or transcript.featurizer.reader.system_turn(turn, transcript.state)
            self.tell_taggers(for_tagger(turn, action, transcript.state))
        transcript.add(turn, action=action)

    def tell_taggers(self, turn: Say) -> None:
        for tagging in self.taggings:
            tagging.unanswered = [*tagging.unanswered, turn]


def tag(readings: Sequence[Reading], texts: Sequence[str]) -> list[list[Tag]]:
    """The spans of each one's next user turn. Where two taggers' meet, the first stands."""
    tags: list[list[Tag]] = [[] for _ in readings]
    turns = [[UserTurn(text)] for text in texts]
    for taggings in zip(*(reading.taggings for reading in readings), strict=True):
        for own, (spans,) in zip(tags, taggings[0].tagger.advance(taggings, turns), strict=True):
            own += [
                Tag(span.slot, span.start, span.end, span.probability)
                for span in spans
                if span.probability >= _LEAST_PROBABILITY and not any(meet(span, t) for t in own)
            ]
    return tags


def read_on(readings: Sequence[Reading], logged: Sequence[Sequence[Turn]]) -> list[list[Turn]]:
    """Adds turns to each, tagging their users' together. Returns them with the tagger's spans."""
    read: list[list[Turn]] = [[] for _ in readings]
    waiting = list(range(len(readings)))
    if readings and (interpreter := readings[0].transcript.featurizer.interpreter):
        interpreter.read_ahead(t.text for turns in logged for t in turns if isinstance(t, UserTurn))
    while waiting:
        for at in waiting:
            reading, done, turns = readings[at], read[at], logged[at]
            while len(done) < len(turns) and not isinstance(turn := turns[len(done)], UserTurn):
                reading.add_system_turn(turn)
                done.append(turn)
        waiting = [at for at in waiting if len(read[at]) < len(logged[at])]
        texts = [logged[at][len(read[at])].text for at in waiting]
        tags = tag([readings[at] for at in waiting], texts)
        for at, text, own in zip(waiting, texts, tags, strict=True):
            read[at].append(UserTurn(text, tuple(Span(*each[:3]) for each in own)))
            readings[at].transcript.add(read[at][-1], own)
    return read


def tagged(
    dialogs: Sequence[Dialog], featurizer: Featurizer, tagger: Tagger | None
) -> list[Dialog]:
    """With the tagger's spans in place of their own, which are labels."""
    if not tagger:
        return [dialog.without_spans() for dialog in dialogs]
    done: list[Dialog] = []
    for start in range(0, len(dialogs), _DIALOGS_AT_ONCE):
        batch = dialogs[start : start + _DIALOGS_AT_ONCE]
        readings = [Reading(featurizer, [tagger], d.profile, d.known, d.now) for d in batch]
        done += map(Dialog.with_turns, batch, read_on(readings, [d.turns for d in batch]))
    return done
