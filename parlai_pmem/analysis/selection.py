"""Which dialogs of a split are measured, and which are shown turn by turn."""

import random
from collections.abc import Iterable, Sequence
from itertools import chain, islice

from parlai_pmem.dialogs.events import Dialog
from parlai_pmem.errors import InputError

SHOWN_DIALOGS = 12
SHOWN_WITH_MISTAKES = 8
SHOWN_LINES = 600  # of dialog, so that long ones don't make the page huge
LINE_LENGTH = 100


class Selection:
    def __init__(
        self, source: str, dialogs: Sequence[Dialog], limit: int, asked: Iterable[str] = ()
    ) -> None:
        """`asked` has the name on the page, or else the id, of each dialog that the user wants."""
        self.source, self.dialogs = source, dialogs
        self.numbers = {dialog: number for number, dialog in enumerate(dialogs, 1)}
        # Ids that are numbers serve as the names, or "dialog 5" could mean two dialogs.
        ids = {each.id for each in dialogs if each.id.isascii() and each.id.isdigit()}
        self.is_named_by_id = bool(ids) and len(ids) == len(dialogs)
        self.names = {d: d.id if self.is_named_by_id else str(n) for d, n in self.numbers.items()}
        self.asked = list(dict.fromkeys(map(self._find, asked)))
        # Not the first ones, as files are often sorted by profile or by date.
        drawn = random.Random(0).sample(range(len(dialogs)), min(limit, len(dialogs)))
        self.measured = [dialogs[at] for at in sorted(drawn)]

    def shown(self, with_mistakes: Iterable[Dialog]) -> list[Dialog]:
        """Those that were asked for; or else some with mistakes, and then the first."""
        if self.asked:
            return self.asked
        mistaken = islice(dict.fromkeys(with_mistakes), SHOWN_WITH_MISTAKES)
        shown, lines = [], 0
        for dialog in islice(dict.fromkeys(chain(mistaken, self.measured)), SHOWN_DIALOGS):
            if lines < SHOWN_LINES:
                shown.append(dialog)
                lines += sum(1 + len(turn.text) // LINE_LENGTH for turn in dialog.turns)
        return sorted(shown, key=self.numbers.__getitem__)

    def _find(self, name: str) -> Dialog:
        by_name = (dialog for dialog, own in self.names.items() if own == name)
        by_id = (dialog for dialog in self.dialogs if name and dialog.id == name)
        if dialog := next(chain(by_name, by_id), None):
            return dialog
        hint = f"and their numbers run from 1 to {len(self.dialogs)}"
        if self.is_named_by_id:
            hint = f"and they go by their ids, such as {self.dialogs[0].id}"
        raise InputError(f"--dialog {name!r}: no dialog of {self.source} has this id, {hint}")
