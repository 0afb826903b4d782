"""Finds the script of agents who mostly pick canned replies, and sometimes type their own."""

from collections import defaultdict
from collections.abc import Sequence

from parlai_pmem.dialogs.events import Dialog
from parlai_pmem.dialogs.people import people_in
from parlai_pmem.learning.induction import Use
from parlai_pmem.learning.wording.detection import LEAST_TURNS
from parlai_pmem.replies.likeness import likest
from parlai_pmem.replies.templates import UNSOURCED, Template

_TYPED = 0.05  # the share of turns in a wording of their own, which no program's logs reach
_SELDOM = 0.01  # of all turns


def script_in(uses: Sequence[Use], least: int) -> set[Template]:
    """The wordings that recur, less the seldom variants of others. Empty if nobody typed."""
    dialogs: dict[Template, list[Dialog]] = defaultdict(list)
    for use in uses:
        dialogs[use.template].append(use.moment.dialog)
    alone = [template for template, own in dialogs.items() if len(own) == 1]
    typed = sum(all(p.source != UNSOURCED for p in each.placeholders) for each in alone)
    if len(uses) < LEAST_TURNS or typed < _TYPED * len(uses) or any(u.turn.acts for u in uses):
        return set()
    script: list[Template] = []
    for template, own in sorted(dialogs.items(), key=lambda each: -len(each[1])):
        if people_in(own) >= least and (
            len(own) >= _SELDOM * len(uses) or not likest(template, script)
        ):
            script.append(template)
    return set(script)
