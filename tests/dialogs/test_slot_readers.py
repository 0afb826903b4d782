"""The readers of slot data, on made-up files in each corpus's shape."""

import json
import zlib

import pytest
from releases import sgd_dialog

from parlai_pmem import InputError
from parlai_pmem.dialogs.corpus import SPLITS
from parlai_pmem.dialogs.events import Say, Span, UserTurn
from parlai_pmem.dialogs.readers.conll import read_conll
from parlai_pmem.dialogs.readers.folder import read_folder
from parlai_pmem.dialogs.readers.restaurants8k import read_restaurants8k
from parlai_pmem.dialogs.readers.sgd import read_sgd
from parlai_pmem.dialogs.readers.sim_m import read_sim_m
from parlai_pmem.tagging.markup import mark_up


def test_sgd_splits_one_service_and_then_reads_only_its_files(tmp_path):
    ferries = [sgd_dialog(number, "Ferries_1") for number in range(40)]
    mixed = sgd_dialog(40, "Ferries_1", "Cabs_1")
    (tmp_path / "dialogues_001.json").write_text(json.dumps([*ferries, mixed]))
    (tmp_path / "dialogues_002.json").write_text(json.dumps([sgd_dialog(41, "Cabs_1")]))
    with pytest.raises(InputError, match="no service 'Ferries'; it has Cabs_1, Ferries_1"):
        read_sgd(tmp_path, "Ferries")
    (tmp_path / "dialogues_002.json").write_text("[{")
    corpus = read_sgd(tmp_path, "Ferries_1")
    assert sum(len(corpus.dialogs(split)) for split in SPLITS) == 40
    for split, buckets in zip(SPLITS, (range(6, 20), range(3, 6), range(3)), strict=True):
        assert all(zlib.crc32(each.id.encode()) % 20 in buckets for each in corpus.dialogs(split))
    assert corpus.dialogs("train")[0].turns == (
        Say("Where?", acts={"request": ("port",), "goodbye": ()}),
        UserTurn("To Køge.", (Span("port", 3, 7),)),
    )
    with pytest.raises(InputError, match=r"dialogues_002\.json: is damaged"):
        read_sgd(tmp_path, "Cabs_1").dialogs("train")


def test_restaurants8k_fills_in_what_the_release_leaves_out(tmp_path):
    example = {
        "userInput": {"text": "nine of us"},
        "context": {"requestedSlots": ["people"]},
        "labels": [{"slot": "people", "valueSpan": {"endIndex": 4}}],
    }
    (tmp_path / "train_2.json").write_text(json.dumps([{"userInput": {}}, *[example] * 11]))
    corpus = read_restaurants8k(tmp_path, halvings=2)
    assert [dialog.id for dialog in corpus.dialogs("valid")] == ["train_2-0", "train_2-10"]
    assert corpus.dialogs("valid")[0].turns == (UserTurn(""),)
    assert len(corpus.dialogs("train")) == 10
    assert corpus.dialogs("train")[0].turns == (
        Say("", acts={"request": ("people",)}),
        UserTurn("nine of us", (Span("people", 0, 4),)),
    )


def test_sim_m_counts_tokens(tmp_path):
    span = {"slot": "movie", "start": 1, "exclusive_end": 3}
    answer = {"user_utterance": {"tokens": ["see", "long", "winter", "."], "slots": [span]}}
    question = {"system_utterance": {"text": "what ?"}, "system_acts": [{"type": "NEGATE"}]}
    dialog = {"dialogue_id": "1", "turns": [answer, question | answer]}
    (tmp_path / "dev.json").write_text(json.dumps([dialog]))
    said = UserTurn("see long winter .", (Span("movie", 4, 15),))
    (read,) = read_sim_m(tmp_path).dialogs("valid")
    assert read.turns == (said, Say("what ?", acts={"negate": ()}), said)


def test_a_folder_of_conll_files(tmp_path):
    (tmp_path / "train.conll").write_bytes(
        "-DOCSTART- -X- O\n\n# id = 1\nto O\r\nSan\tNNP\tB-city\nJosé I-city\nLima B-city\n\n\n"
        "# O\n7 I-time\npm E-time\nnow S-time".encode()
    )
    turns = [turn for dialog in read_folder(tmp_path).dialogs("train") for turn in dialog.turns]
    assert [mark_up(turn.text, turn.spans) for turn in turns] == [
        "to [San José](city) [Lima](city)",
        "# [7 pm](time) [now](time)",
    ]


def test_a_conll_file_without_blank_lines_is_too_long_a_turn(tmp_path):
    (tmp_path / "train.conll").write_text("a O\n\n" + ("a" * 1000 + " O\n") * 100)
    with pytest.raises(InputError, match=r"conll:3: .* the limit is 100,000; end turns"):
        read_conll(tmp_path / "train.conll")


def test_each_faulty_conll_turn_is_reported_with_its_line(tmp_path):
    (tmp_path / "train.conll").write_text("a O\nB-city Oslo\n\nb O\n\nalone\n")
    errors = []
    assert len(read_conll(tmp_path / "train.conll", errors.append)) == 1
    assert [str(error).split(": ")[0][-7:] for error in errors] == ["conll:2", "conll:6"]
