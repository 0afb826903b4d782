"""What can be known of the tagger on a GPU without one: the `meta` device stands in for it.

It has no values, so `.item()`, `nonzero` and boolean masks, which would wait for a GPU, all raise.
"""

import pytest
import torch
from tagging_helpers import PAPER_SYSTEMS, bookings, corpus_of, preset
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from parlai_pmem import Tagger
from parlai_pmem.tagging.config import TaggerConfig

aten = torch.ops.aten
COPIES = (aten.to, aten._to_copy)
TAKE_LENGTHS_ON_THE_HOST = (aten._pack_padded_sequence, aten._pad_packed_sequence, aten.lstm)

every_system = pytest.mark.parametrize("name", ["default", *PAPER_SYSTEMS])


class StrictDevice(TorchDispatchMode):
    """Refuses to mix devices, as CUDA does and `meta` doesn't always. Counts copies that wait."""

    def __init__(self):
        super().__init__()
        self.waits = 0

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensors = [each for each in tree_leaves((args, kwargs)) if torch.is_tensor(each)]
        if operator.overloadpacket not in TAKE_LENGTHS_ON_THE_HOST:
            assert len({each.device for each in tensors if each.dim()}) <= 1, operator
        target = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.device)]
        if operator.overloadpacket in COPIES and target and target[0] != args[0].device:
            self.waits += not (kwargs.get("non_blocking") or any(each is True for each in args))
            if args[0].is_meta:
                return torch.zeros(args[0].shape, dtype=args[0].dtype)
        return operator(*args, **kwargs)


def on_meta(name):
    return Tagger.untrained(corpus_of(bookings(4)), TaggerConfig(**preset(name))).to("meta")


@every_system
@pytest.mark.parametrize("turns", [1, 6])
def test_a_training_step_stays_on_the_device_and_never_waits(name, turns):
    tagger = on_meta(name)
    dialogs = [dialog.prefix(turns) for dialog in corpus_of(bookings(2)).dialogs("train")]
    with StrictDevice() as device:
        tagger.loss(tagger.network.train(), dialogs).backward()
    assert device.waits == 0


@every_system
@pytest.mark.parametrize("dialogs", [1, 3])
def test_a_tagged_batch_waits_once(name, dialogs):
    tagger = on_meta(name)
    turns = [dialog.turns for dialog in corpus_of(bookings(dialogs)).dialogs("train")]
    conversations = [tagger.start() for _ in turns]
    with StrictDevice() as device:
        for part in slice(1), slice(1, 3):
            tagger.advance(conversations, [each[part] for each in turns])
    assert device.waits == 2
