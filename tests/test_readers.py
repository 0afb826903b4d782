"""Users' files as people save them, and what is said when they are wrong."""

import csv
import io
import json
import subprocess
import sys

import pytest
from domains import write_jsonl
from hypothesis import given, settings
from hypothesis import strategies as st
from rankers import plant_dialogs, system, user

from parlai_pmem import InputError
from parlai_pmem.commands.main import main
from parlai_pmem.dialogs import babi, files, jsonl
from parlai_pmem.dialogs.demo import demo_corpus
from parlai_pmem.dialogs.folder import read_folder
from parlai_pmem.dialogs.kb_csv import read_kb

CLEAN = [["Tea, green", "007", "+44 20 7946", "4,5"], ["Oolong\nLeaf", "", 'say "hi"; wait', "12"]]
HEADER = ["name", "code", "phone", "price"]
PLANTS_CSV = (
    "name,light,price,supplier\nSnake Plant,shade,12,greenco.example\n"
    "Boston Fern,shade,9,ferns.example\nAloe,full sun,7,\nJade Tree,full sun,21,jade.example\n"
)


def saved(tmp_path, content, name="kb.csv"):
    path = tmp_path / name
    path.write_bytes(content.encode())
    return path


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    separator=st.sampled_from(",;\t"),
    newline=st.sampled_from(["\n", "\r\n"]),
    mark=st.sampled_from(["", "\ufeff"]),
    title=st.sampled_from([[], [["Teas"]], [["Teas, 2024; all"], []], [["Saved", "May", "", ""]]]),
    gap=st.sampled_from([[], [[]], [[""] * 4]]),
    order=st.permutations(range(4)),
    case=st.sampled_from([str, str.upper]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_kb_reads_the_same_however_it_was_saved(
    tmp_path_factory, separator, newline, mark, title, gap, order, case, quoting
):
    header, first, second = ([row[at] for at in order] for row in [map_(case, HEADER), *CLEAN])
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=newline, quoting=quoting)
    writer.writerows([*title, header, first, *gap, second, *gap])
    kb = read_kb(saved(tmp_path_factory.mktemp("kb"), mark + text.getvalue()), name_column="name")
    assert (map_(str.lower, kb.columns), kb.rows) == (HEADER, CLEAN)


def map_(function, items):
    return list(map(function, items))


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("name;price\nTea;4,5\nMate;3,0\n", [["Tea", "4,5"], ["Mate", "3,0"]]),
        ("Prices, 2024\nname;price\nTea;4,5\nMate;3,0\n", [["Tea", "4,5"], ["Mate", "3,0"]]),
        ("sep=;\nname;price;;\nTea;4;;\n", [["Tea", "4"]]),
        ("name,city\nA,Rome,\nB,Oslo,\n", [["A", "Rome"], ["B", "Oslo"]]),
        ("Hotels,2027\nname,city\nA,Rome\nB,Oslo\n", [["A", "Rome"], ["B", "Oslo"]]),
        ("name\nTea\nMate\n", [["Tea"], ["Mate"]]),
        ("name,a,b,c,d\nTea,,,,\nMate,1,2,3,4\n", [["Tea", "", "", "", ""], ["Mate", *"1234"]]),
    ],
)
def test_kb_with_one_consistent_reading_is_not_ambiguous(tmp_path, content, rows):
    assert read_kb(saved(tmp_path, content)).rows == rows


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("name,price\nTea,4\n\nTEA,5\n", r"kb.csv:4: 'TEA' also names the item on line 2"),
        ("name,price\nTea,4,5\nMate,3\n", r"kb.csv:2: has 3 cells, but the header .* has 2"),
        ("name,price\nTea,4,5\nMate,3,5\n", r"kb.csv:2: has 3 cells, but the header .* has 2"),
        ("name;price\nTea;4,5\nMate;3,0;x\nOat;2,0\n", r"kb.csv:3: has 3 cells"),
        ("name,city\nA,Rome,Italy\nB,Oslo,Norway\n", r"kb.csv:2: has 3 cells"),
        ("name;size,price\nTea;S,4\n", r"commas and semicolons each give a table"),
        ('name,price\n"Tea,4\nMate,3\n', r"kb.csv:2: a double quote is opened and never closed"),
        ("name,price\n,4\n", r"kb.csv:2: 'name' is empty"),
        ("name,price,Price\nTea,4,5\n", r"kb.csv:1: two columns are headed 'Price'"),
        (",name,price\n0,Tea,4\n", r"kb.csv:1: column 1 has values but no heading"),
        (",price\nTea,4\nMate,3\n", r"kb.csv:1: column 1 has values but no heading"),
        ("\n\n", r"kb.csv: is empty"),
    ],
)
def test_a_bad_kb_gets_its_line_and_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_kb(saved(tmp_path, content))


def test_jsonl_reads_the_same_however_it_was_saved(tmp_path):
    clean = {"turns": [user("Hi"), system("Hello")]}
    shouted = {
        "turns": [
            {"Speaker": "USER", "text": "Hi", "result_id": 1},
            {**system("Hello"), "speaker": "System"},
        ]
    }
    roles = {"system": "Be nice.", "user": [{"type": "text", "text": "Hi"}], "Assistant": "Hello"}
    chat = {"messages": [{"role": role, "content": content} for role, content in roles.items()]}
    content = "\ufeff" + "\r\n\r\n".join(map(json.dumps, [clean, shouted, chat]))
    dialogs = jsonl.read_jsonl(saved(tmp_path, content, "train.jsonl"))
    assert [[turn[:2] for turn in d.turns] for d in dialogs] == [
        [("user", "Hi"), ("system", "Hello")]
    ] * 3


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"turns": [', "isn't a whole JSON dialog"),
        ("[]", "expected an object"),
        ({"turn": []}, "unknown field 'turn'; did you mean 'turns'"),
        (
            {"turns": [system("a", reslts=[])]},
            "turn 1: unknown field 'reslts'; did you mean 'results'",
        ),
        ({"turns": [{"speaker": "bot", "text": ""}]}, "the speaker 'bot' must be"),
        ({"turns": [user(3)]}, '"text" must be text, not 3'),
        ({"turns": [user("\ud83d")]}, "half of a surrogate pair"),
        (
            {"turns": [system("a", spans=[{"slot": "x", "start": 0, "end": 5}])]},
            "ends past the text",
        ),
        ({"turns": [], "profile": {"age": [1]}}, "the profile's 'age' must be one value"),
        ({"turns": [user("")] * (jsonl.MAX_TURNS + 1)}, "the limit is 10,000"),
        ('{"turns": [], "x": ' + "[" * 60 + "]" * 60 + "}", "nests more than 50 levels"),
        ("[" * 200_000, "nests more than 50 levels"),
        (" " * (files.MAX_LINE_LENGTH + 1), "longer than 10,000,000 characters"),
    ],
    ids=lambda value: str(value)[:30].encode("ascii", "ignore").decode(),
)
def test_a_bad_line_gets_its_number_and_cause(tmp_path, line, message):
    content = '{"turns": []}\n' + (line if isinstance(line, str) else json.dumps(line))
    with pytest.raises(InputError, match=f"train.jsonl:2: .*{message}"):
        jsonl.read_jsonl(saved(tmp_path, content, "train.jsonl"))


def test_held_out_dialogs_are_apart_and_stay_put_when_the_file_grows(tmp_path):
    def splits(count):
        records = [{"id": n, "turns": [user(f"{n}"), system("ok")]} for n in range(count)]
        corpus = read_folder(write_jsonl(tmp_path / "train.jsonl", records[::-1]).parent)
        return [{d.id for d in corpus.dialogs(split)} for split in ("train", "valid", "test")]

    before, after = splits(200), splits(300)
    assert sum(map(len, before)) == len(set.union(*before)) == 200
    assert all(10 <= len(split) <= 30 for split in before[1:])
    assert all(old <= new for old, new in zip(before, after, strict=True))


def test_check_reports_every_error_at_once(tmp_path, capsys):
    dialogs = [*plant_dialogs(12), {"turns": [system("api_call", results=["Aloo"])]}, {"turnz": []}]
    write_jsonl(tmp_path / "train.jsonl", dialogs)
    saved(tmp_path, PLANTS_CSV + "aloe,shade,1,\n")
    saved(tmp_path, "Welcome, friend!\n", "candidates.txt")
    assert main(["check", str(tmp_path)]) == 1
    output = capsys.readouterr().out
    assert "train.jsonl:14: unknown field 'turnz'; did you mean 'turns'?" in output
    assert "kb.csv:6: 'aloe' also names the item on line 4" in output
    assert "train.jsonl:13: turn 1: the result 'Aloo' isn't in" in output
    assert "did you mean 'Aloe'?" in output
    assert "the response 'Yes?' isn't in" in output


def test_check_says_what_will_limit_the_model_without_importing_torch(tmp_path):
    dialogs = plant_dialogs(30)
    write_jsonl(
        tmp_path / "train.jsonl", [*dialogs, {"turns": [user("Hello"), system("Who grows it?")]}]
    )
    write_jsonl(tmp_path / "valid.jsonl", [{"turns": [system("Yes?"), system("Shoo!")]}])
    write_jsonl(tmp_path / "test.jsonl", dialogs[:1])
    saved(tmp_path, PLANTS_CSV)
    program = (
        "import sys; from parlai_pmem.commands.main import main; "
        f"sys.exit(main(['check', {str(tmp_path)!r}]) or 'torch' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    for finding in (
        "Dialogs: 31 train, 1 valid, 1 test",
        "tone: 2 values",
        "30  '{item.name} is {item.price} euros.'",
        "hard to learn: 1\n",
        "train.jsonl:31: turn 2: 'Who grows it?'",
        "no candidate can answer: 1 of 2 (50.0%)",
        "also occur in training: 1",
    ):
        assert finding in output


def test_babi_lines_become_turns_results_and_a_profile(tmp_path):
    lines = ["1 male young", "2 elm R_size big", "3 hi\tapi_call oak", "4 ash R_rating 2"]
    lines += ["5 ash R_size big", "6 yew R_rating 7", "7 <SILENCE>\t try yew", ""]
    path = saved(tmp_path, "\r\n".join(lines), "task.txt")
    (dialog,) = babi.read_dialogs(path, personalized=True)
    assert (dialog.profile, dialog.known) == ({"gender": "male", "age": "young"}, ("elm",))
    assert [(turn.text, turn.results) for turn in dialog.turns] == [
        ("hi", ()),
        ("api_call oak", ("ash", "yew")),
        ("try yew", ()),
    ]
    assert babi.read_dialogs(path, personalized=False)[0].turns[1].results == ("yew", "ash")


def test_the_demo_is_seeded_and_its_spans_hold_their_values():
    first, again = demo_corpus.__wrapped__(), demo_corpus.__wrapped__()
    assert [d.turns for d in first.dialogs("test")] == [d.turns for d in again.dialogs("test")]
    turns = [turn for dialog in first.dialogs("test") for turn in dialog.turns]
    days = {t.text[s.start : s.end].title() for t in turns for s in t.spans if s.slot == "day"}
    assert len(days) == 7
    assert all(day.endswith("day") for day in days)
    assert "Reykjavík" in str(first.responses("test"))
    assert "Reykjavík" not in str(first.responses("train"))
