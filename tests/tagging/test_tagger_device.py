"""The tagger on the `meta` device, which stands in for a GPU."""

import pytest
from devices import StrictDevice
from tagging_helpers import PAPER_SYSTEMS, bookings, corpus_of, preset

from parlai_pmem import Tagger
from parlai_pmem.tagging.config import TaggerConfig

every_system = pytest.mark.parametrize("name", ["default", *PAPER_SYSTEMS])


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
