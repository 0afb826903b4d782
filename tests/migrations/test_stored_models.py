"""Models that a release wrote keep their answers. Never regenerate these files: add a folder."""

import json
from pathlib import Path

import pytest

from parlai_pmem import Ranker, Tagger

RECORDS = sorted(Path(__file__).with_name("stored").glob("*/*.json"))


def answers(path, dialogs):
    if path.name == "tagger":
        return [
            [(f"{span.slot}={span.text}", span.probability) for turn in dialog for span in turn]
            for dialog in Tagger.load(path).predict(dialogs)
        ]
    return [
        [(reply.label, reply.probability) for reply in dialog]
        for dialog in Ranker.load(path).predict(dialogs)
    ]


@pytest.mark.parametrize("record", RECORDS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_stored_model_answers_as_it_did(record):
    stored = json.loads(record.read_text())
    assert answers(record.with_suffix(""), stored["dialogs"]) == [
        [(text, pytest.approx(probability, abs=1e-3)) for text, probability in dialog]
        for dialog in stored["answers"]
    ]
