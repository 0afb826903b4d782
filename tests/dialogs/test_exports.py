"""Files as other programs export them give what a clean file does, or a message."""

import gzip
import json
from datetime import date, time

import openpyxl
import pytest

from parlai_pmem import Ranker
from parlai_pmem.commands.main import main
from parlai_pmem.dialogs.corpus import Corpus
from parlai_pmem.dialogs.readers.conll import read_conll
from parlai_pmem.dialogs.readers.folder import read_folder
from parlai_pmem.dialogs.readers.jsonl import parse_dialog, to_record
from parlai_pmem.dialogs.readers.kb_csv import read_kb
from parlai_pmem.errors import InputError
from parlai_pmem.ranking.config import RankerConfig
from parlai_pmem.ranking.examples import training_examples
from parlai_pmem.tagging.markup import mark_up


def chat(*messages, **more):
    roles = ("user", "assistant")
    whole = (m if isinstance(m, dict) else {"content": m} for m in messages)
    return {"messages": [{"role": roles[n % 2]} | m for n, m in enumerate(whole)], **more}


def texts(dialog):
    return [turn.text for turn in dialog.turns]


CHATS = [chat("Hi", "Hello"), chat("Bye", "See you")]
LINES = "\n".join(map(json.dumps, CHATS))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("validation.jsonl", LINES),
        ("valid.json", LINES),
        ("dev.json", json.dumps(CHATS)),
        ("Valid.JSON", json.dumps(CHATS, indent=2)),
        ("valid.jsonl", json.dumps(CHATS)),
        ("valid.json", json.dumps({"dialogs": CHATS})),
        ("valid.json", json.dumps({"version": 2, "chats": CHATS}, indent=2)),
        ("val.jsonl.gz", LINES),
        ("valid.json.gz", json.dumps(CHATS)),
    ],
    ids=lambda each: each[:16],
)
def test_a_split_is_read_under_each_name_and_in_each_shape(tmp_path, caplog, name, content):
    (tmp_path / "train.jsonl").write_text(LINES)
    packed = gzip.compress if name.endswith(".gz") else bytes
    (tmp_path / name).write_bytes(packed(content.encode()))
    corpus = read_folder(tmp_path)
    assert corpus.dialogs("valid")[0].place.startswith(str(tmp_path / name))
    assert list(map(texts, corpus.dialogs("valid"))) == [["Hi", "Hello"], ["Bye", "See you"]]
    assert "isn't read" not in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("train.json", b'[\n{"turns": []},\n{"turns": [}]', r"train.json:3: isn't one JSON"),
        ("train.json", b'[{"turns": []}, {"turns": 1}]', r"train.json: dialog 2: \"turns\" must"),
        ("train.jsonl.gz", gzip.compress(LINES.encode())[:-9], "gz: can't be read: Compressed"),
        ("train.jsonl.gz", b"{}", "gz: can't be read: Not a gzipped"),
        ("train_v2.csv", b"", "train.jsonl: no such file, among train_v2.csv"),
    ],
    ids=["cut", "wrong", "cut gzip", "no gzip", "name"],
)
def test_a_fault_is_named_with_its_place(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_folder(tmp_path)


def test_each_other_file_that_looks_meant_for_us_is_named(tmp_path, caplog):
    ours = ["kb.tsv", "kb.json", "products.xlsx", "test.txt", "test.xz", "train (1).jsonl"]
    for name in [*ours, "tools.py", "report.json", "model.test", "~$kb.xlsx", "train.jsonl"]:
        (tmp_path / name).write_text(LINES)
    (tmp_path / "kb.csv").write_text("name\nTea")
    read_folder(tmp_path)
    named = [each for each in caplog.messages if "isn't read" in each]
    assert [each.split(" isn't")[0] for each in named] == sorted(str(tmp_path / n) for n in ours)
    assert named[1].endswith("kb.csv is read in its place")


def test_a_workbook_and_a_tsv_give_what_a_csv_does(tmp_path, caplog):
    (tmp_path / "kb.csv").write_text(
        'name,price,from,at,note\nTea,4,2027-03-01,09:30,"a, b"\n007,0.3,2027-03-02,10:00,"c\nd"\n'
    )
    (tmp_path / "kb.tsv").write_text(
        "name\tprice\tfrom\tat\tnote\nTea\t4\t2027-03-01\t09:30\ta, b\n"
        '007\t0.3\t2027-03-02\t10:00\t"c\nd"\n'
    )
    workbook = openpyxl.Workbook()
    for row in (
        ["Our teas"],
        [],
        ["name", "price", "from", "at", "note"],
        ["Tea", 4, date(2027, 3, 1), time(9, 30), "a, b"],
        ["007", 0.1 + 0.2, date(2027, 3, 2), time(10), "c\nd"],
    ):
        workbook.active.append(row)
    workbook.create_sheet("Costs", 0).append(["secret"])
    workbook.save(tmp_path / "kb.xlsx")
    clean, *others = (read_kb(tmp_path / f"kb.{each}") for each in ("csv", "tsv", "xlsx"))
    assert [(kb.columns, kb.rows) for kb in others] == [(clean.columns, clean.rows)] * 2
    assert "and not 'Costs'" in caplog.text
    with pytest.raises(InputError, match="can't be read as a workbook"):
        read_kb((tmp_path / "kb.csv").rename(tmp_path / "kb.xlsx"))


def test_a_stray_quote_takes_no_rows_with_it(tmp_path):
    (tmp_path / "kb.tsv").write_text('name\tnote\nSencha\t"Best\nMatcha\tfine\nAssam\ttin of 5"\n')
    with pytest.raises(InputError, match=r"kb.tsv:2: a double quote takes in the next rows"):
        read_kb(tmp_path / "kb.tsv")


def test_an_exports_own_fields_are_no_misspellings():
    record = chat({"content": "Hi", "_id": 1, "span": 2, "act": 3}, "Hello", _id=1, uid=2, turn=3)
    assert texts(parse_dialog(record | {"num_messages": 2}, "")) == ["Hi", "Hello"]
    turns = [{"speaker": "user", "text": "Hi", "texts": 1, "result": 2, "calls": 3}]
    assert texts(parse_dialog({"turns": turns, "message": "", "profiles": 1}, "")) == ["Hi"]


def parts(*given):
    return {"content": [{"type": name, name: value} for name, value in given]}


@pytest.mark.parametrize(
    ("messages", "read"),
    [
        ([parts(("text", "in Oslo"), ("text", "for two")), "OK"], ["in Oslo for two", "OK"]),
        (["Hi", {"content": None, "refusal": "I can't."}], ["Hi", "I can't."]),
        (["Hi", parts(("refusal", "I can't."))], ["Hi", "I can't."]),
        (["Hi", {"content": None, "audio": {"id": "a", "transcript": "Yes?"}}], ["Hi", "Yes?"]),
        (["Hi", {"audio": {"id": "a"}}], ["Hi"]),
        ([parts(("input_audio", {"data": "UklG"})), "Booked", "Bye", "Ciao"], ["Bye", "Ciao"]),
        (["Hi", {"content": "Go away", "weight": 0}, "Eh?", "Hello"], ["Hi", "Eh?", "Hello"]),
        (["Hi", {"content": "Hello", "weight": 1}], ["Hi", "Hello"]),
    ],
)
def test_only_words_that_are_meant_to_be_learnt_become_turns(messages, read):
    dialog = parse_dialog(chat(*messages), "")
    assert [turn.text for turn in dialog.turns if getattr(turn, "is_learnt", True)] == read
    assert parse_dialog(to_record(dialog), "").turns == dialog.turns


def test_a_reply_of_weight_0_is_context_and_is_never_said():
    rude = {"content": "Go away", "weight": 0}
    dialogs = [parse_dialog(chat(f"Hi {n}", rude, "Eh?", "Sorry"), "") for n in range(5)]
    ranker = Ranker.untrained(Corpus(lambda _: dialogs), RankerConfig(encoder="none"))
    assert list(map(str, ranker.domain.templates)) == ["Sorry"]
    taught = training_examples(ranker.policy.featurizer, dialogs[0])
    assert [each.turn.text for each in taught.examples] == [
        "Sorry"
    ] and taught.transcript.turns == 4


@pytest.mark.parametrize(
    ("content", "read"),
    [
        (
            "# intent = O\n1\tsix\tbuy\tB-n\n2\tfigs\tbuy\tO\n\n1\tno\tend\tO",
            ["[six](n) figs", "no"],
        ),
        ("1 CD B-n\nfig NN O\n\n2 CD B-n", ["[1](n) fig", "[2](n)"]),
        ("1 B-n\n\n2 B-n", ["[1](n)", "[2](n)"]),
        ("# the tag is O\n# O\n#sale O\n9 B-n", ["# #sale [9](n)"]),
        ("1-2 del _ O\n1 de _ O\n2 el _ B-n\n\n1. si _ O", ["de [el](n)", "si"]),
        ("to O\nSan Remo B-city\nnow O", ["to [San Remo](city) now"]),
        ("to\tO\nSan Remo\tB-city\n", ["to [San Remo](city)"]),
        ("to O\n\t O\n  O\nBari B-city\t\n", ["to [Bari](city)"]),
        ("BOS to bari EOS\tO O B-city trip\nhi there\tO O", ["to [bari](city)", "hi there"]),
    ],
)
def test_conll_in_its_dialects(tmp_path, content, read):
    (tmp_path / "train.conll").write_text(content)
    turns = [dialog.turns[0] for dialog in read_conll(tmp_path / "train.conll")]
    assert [mark_up(*turn) for turn in turns] == read


def test_check_shows_what_it_read_and_fails_if_nothing_can_be_learnt(tmp_path, capsys):
    (tmp_path / "train.conll").write_text("to O\nBari B-city\n")
    assert main(["check", str(tmp_path)]) == 0
    assert "user: 'to [Bari](city)'" in capsys.readouterr().out
    (tmp_path / "train.conll").write_text("to O\nBari O\n")
    assert main(["check", str(tmp_path)]) == 1
    assert "have no slot and no reply to learn" in capsys.readouterr().out
