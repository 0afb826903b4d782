"""An assistant as builders use it: trained or loaded, with their tools, and talked to."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, Self

from parlai_pmem.assistant.backend import Backend, LookUp
from parlai_pmem.assistant.conversation import Conversation
from parlai_pmem.assistant.ranker import Now, Ranker
from parlai_pmem.assistant.training import train
from parlai_pmem.authoring.project import read_project
from parlai_pmem.devices import Device
from parlai_pmem.tagging.tagger import Tagger
from parlai_pmem.tools.running import TIMEOUT, Functions, completed
from parlai_pmem.tools.threads import within


class Assistant:
    """`tagger` is a builder's own, whose spans are added to those of the model's."""

    def __init__(
        self,
        ranker: Ranker,
        tagger: Tagger | None = None,
        look_up: LookUp | None = None,
        *,
        tools: Functions | None = None,
        timeout: float | None = TIMEOUT,
    ) -> None:
        self.ranker, self.tagger, self.look_up, self.tools = ranker, tagger, look_up, tools
        self.backend = Backend(ranker, tools, look_up, timeout)

    @classmethod
    def load(
        cls,
        ranker: str | Path,
        tagger: str | Path | None = None,
        *,
        tools: Functions | None = None,
        timeout: float | None = TIMEOUT,
        kb: str | Path | None = None,
        look_up: LookUp | None = None,
        fallback: str | None = None,
        no_match: str | None = None,
        caution: float | None = None,
        device: Device = None,
    ) -> Self:
        return cls(
            Ranker.load(
                ranker, kb, fallback=fallback, no_match=no_match, caution=caution, device=device
            ),
            None if tagger is None else Tagger.load(tagger, device=device),
            look_up,
            tools=tools,
            timeout=timeout,
        )

    @classmethod
    def train(
        cls,
        folder: str | Path,
        *,
        tools: Functions | None = None,
        timeout: float | None = TIMEOUT,
        seed: int = 0,
        device: Device = None,
        **options: Any,
    ) -> Self:
        """`options` are those of `-m pmem`, as `min_dialogs=1`."""
        ranker = train(Ranker, read_project(folder), options, seed, device)
        return cls(ranker, tools=tools, timeout=timeout)

    def save(self, path: str | Path) -> None:
        """The model alone: functions and a builder's own tagger are given again to `load`."""
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        self.ranker.save(path)

    def start(
        self, profile: Mapping[str, Any] | None = None, now: Now = None, *, dry_run: bool = False
    ) -> Conversation:
        """A `dry_run` stops short of each committing call."""
        self.backend.check()
        return self.opened(profile, now, dry_run=dry_run)

    def opened(
        self, profile: Mapping[str, Any] | None, now: Now, *, dry_run: bool = False
    ) -> Conversation:
        """`start`, for a caller that answers the calls itself."""
        dialog = self.ranker.opening(profile, now)
        reading = self.ranker.reading(dialog, *filter(None, [self.tagger]))
        return Conversation(self.backend, reading, dialog, dry_run=dry_run)

    def for_serving(self) -> "Assistant":
        """A copy whose look-ups time out, and whose policy computes in double precision.

        What a turn is batched with then changes nothing that is reported.
        """
        timeout = self.backend.timeout
        look_up = self.look_up and partial(_in_time, self.look_up, timeout)
        return Assistant(
            self.ranker.doubled(), self.tagger, look_up, tools=self.tools, timeout=timeout
        )


def _in_time(look_up: LookUp, seconds: float | None, wanted: dict[str, str]) -> Any:
    return within(seconds, lambda: completed(look_up(wanted)))
