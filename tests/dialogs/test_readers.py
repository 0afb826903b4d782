"""Users' files as people save them, and what is said when they are wrong."""

import csv
import io
import json
import re
import subprocess
import sys

import pytest
from domains import write_jsonl
from hypothesis import given, settings
from hypothesis import strategies as st
from rankers import PLANTS_CSV, plant_dialogs, system, user

from parlai_pmem import InputError
from parlai_pmem.commands.main import main
from parlai_pmem.demo.dialogs import demo_corpus
from parlai_pmem.dialogs.events import USER, Result, Say, UserTurn
from parlai_pmem.dialogs.readers import babi, jsonl, lines
from parlai_pmem.dialogs.readers.folder import read_folder
from parlai_pmem.dialogs.readers.kb_csv import read_kb

CLEAN = [["Tea, green", "007", "+44 20 7946", "4,5"], ["Oolong\nLeaf", "", 'say "hi"; wait', "12"]]
HEADER = ["name", "code", "phone", "price"]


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
        ('name,note\nTea,"green\n"\n', [["Tea", "green"]]),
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


def test_a_kb_longer_than_the_lines_that_choose_its_separator(tmp_path):
    items = "".join(f'Tea {number};"a,\nb";4,5\n' for number in range(1500))
    errors = []
    kb = read_kb(saved(tmp_path, f"Teas\nname;note;price\n{items}Mate;3\n"), errors.append)
    assert kb.rows == [[f"Tea {number}", "a,\nb", "4,5"] for number in range(1500)]
    assert len(errors) == 1
    assert "kb.csv:3003: has 2 cells" in str(errors[0])


MENU = "name;course;price\nSoup;first;4,50\nPie;main;1.200,00\nFish;main;9\nTart;last;3\n"


@pytest.mark.parametrize(
    ("content", "is_item"),
    [
        (MENU + "Gesamt;;1.216,50\n", False),
        ("name,price,stars\nSoup,$4.10,3\nPie,$0.20,4\nTOTAL:,$4.30,3.5\n", False),
        (MENU + "Feast;all;1.216,50\n", True),
        (MENU + "Bread;;2\n", True),
        (MENU + "Total;;2\n", True),
        (MENU + "Water;;\n", True),
        ("name,price\nSoup,4\nPie,5\nFish,9\nTart,3\nSet menu,21\n", True),
        ("name,price,size\nSoup,1,S\nPie,2,M\nFish,3,L\nTart,6,\n", True),
        ("name,price\nShell,2\nTotal,2\n", True),
    ],
)
def test_a_row_of_sums_is_refused_but_an_item_may_cost_a_sum(tmp_path, content, is_item):
    path, last, errors = saved(tmp_path, content), content.count("\n"), []
    assert len(read_kb(path, errors.append).rows) == last - 2 + is_item
    assert [f"kb.csv:{last}: " in str(error) for error in errors] == [True] * (not is_item)


def test_a_row_that_dialogs_name_is_an_item_whatever_it_adds_up(tmp_path):
    assert read_kb(saved(tmp_path, MENU + "Feast;;1216,5\n"), names=["feast"]).find("Feast") == 4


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
    assert [[(turn.speaker, turn.text) for turn in d.turns] for d in dialogs] == [
        [("user", "Hi"), ("system", "Hello")]
    ] * 3


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"turns": [', "isn't a whole JSON dialog"),
        ("[]", "expected an object"),
        ({"turn": []}, "unknown field 'turn'; did you mean 'turns'"),
        (
            {"turns": [system("api_call", reslts=[])]},
            "turn 1: unknown field 'reslts'; did you mean 'results'",
        ),
        ({"turns": [{"speaker": "bot", "text": ""}]}, "the speaker 'bot' must be"),
        ({"turns": [user(3)]}, '"text" must be text, not 3'),
        ({"turns": [user("\ud83d")]}, "half of a surrogate pair"),
        ({"turns": [], "id": "\ud83d"}, '"id" has half of a surrogate pair'),
        ({"turns": [], "profile": {"\ud83d": 1}}, "the profile has half"),
        ({"turns": [], "profile": {"age": "\ud83d"}}, "the profile has half"),
        ({"turns": [system("", results="\ud83d")]}, "a result has half"),
        ({"turns": [system("", acts={"\ud83d": []})]}, "an act has half"),
        ({"turns": [system("", spans=[{"slot": "\ud83d"}])]}, '"slot" has half'),
        (
            {"turns": [system("a", spans=[{"slot": "x", "start": 0, "end": 5}])]},
            "ends past the text",
        ),
        ({"turns": [], "profile": {"age": [1]}}, "the profile's 'age' must be one value"),
        ({"turns": [user("")] * (jsonl.MAX_TURNS + 1)}, "the limit is 10,000"),
        ('{"turns": [], "x": ' + "[" * 60 + "]" * 60 + "}", "nests more than 50 levels"),
        ("[" * 200_000, "nests more than 50 levels"),
        (" " * (lines.MAX_LINE_LENGTH + 1), "longer than 10,000,000 characters"),
    ],
    ids=lambda value: str(value)[:30].encode("ascii", "ignore").decode(),
)
def test_a_bad_line_gets_its_number_and_cause(tmp_path, line, message):
    content = '{"turns": []}\n' + (line if isinstance(line, str) else json.dumps(line))
    with pytest.raises(InputError, match=f"train.jsonl:2: .*{message}"):
        jsonl.read_jsonl(saved(tmp_path, content, "train.jsonl"))


def test_nan_in_a_profile_is_no_value(tmp_path):
    path = saved(tmp_path, '{"profile": {"age": NaN, "kids": 0}, "turns": []}', "train.jsonl")
    assert jsonl.read_jsonl(path)[0].profile == {"kids": "0"}


@pytest.mark.parametrize("name", ["absent", "~nobody_at_all/shop", "a" * 5000, "a\0"], ids=len)
def test_a_folder_that_cannot_exist(name):
    with pytest.raises(InputError, match="no such folder"):
        read_folder(name)


def test_only_the_first_of_many_misspelt_results_get_a_suggestion(tmp_path):
    misspelt = [f"Plant {number}x" for number in range(2470, 2500)]
    write_jsonl(tmp_path / "train.jsonl", [{"turns": [system("api_call", results=misspelt)]}])
    saved(tmp_path, "name\n" + "".join(f"Plant {number}\n" for number in range(2500)))
    errors = []
    read_folder(tmp_path, errors.append)
    assert str(errors[0]).endswith("did you mean 'Plant 2470'?")
    assert ["did you mean" in str(error) for error in errors] == [True] * 20 + [False] * 10


def test_check_shows_spans_that_were_counted_in_bytes(tmp_path, capsys):
    spans = [{"slot": "who", "start": 0, "end": 3}, {"slot": "day", "start": 8, "end": 14}]
    turn = {**user("Zoë on Monday please"), "spans": spans}
    write_jsonl(tmp_path / "train.jsonl", [{"turns": [turn]}])
    assert main(["check", str(tmp_path)]) == 0
    output = capsys.readouterr().out
    assert "may be miscounted: 1\n" in output
    assert "train.jsonl:1: turn 1: day is 'onday '" in output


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
        "assistant.yaml lacks them: 1\n",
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
    look_up = Say("api_call oak", result=Result(("ash", "yew")))
    assert dialog.turns == (UserTurn("hi"), look_up, Say("try yew"))
    assert babi.read_dialogs(path, personalized=False)[0].turns[1].result.names == ("yew", "ash")


def test_a_babi_rating_may_be_any_digits(tmp_path):
    lines = ["1 hi\tapi_call", "2 ash R_rating ²", "3 yew R_rating " + "9" * 5000]
    (dialog,) = babi.read_dialogs(saved(tmp_path, "\n".join(lines), "t.txt"), personalized=False)
    assert dialog.turns[1].result.names == ("yew", "ash")


def test_the_fingerprint_stored_beside_older_models_still_fits(tmp_path):
    turns = [user("Hi"), system("api_call", results=["Aloe"], acts={"Ask": ["x"]}), system("Ok")]
    write_jsonl(tmp_path / "train.jsonl", [{"profile": {"age": 3}, "turns": turns}])
    saved(tmp_path, PLANTS_CSV)
    assert read_folder(tmp_path).fingerprint() == 1409095435


def test_the_demo_is_seeded_and_its_spans_hold_their_values():
    first, again = demo_corpus.__wrapped__(), demo_corpus.__wrapped__()
    assert [d.turns for d in first.dialogs("test")] == [d.turns for d in again.dialogs("test")]
    turns = [
        turn for dialog in first.dialogs("test") for turn in dialog.turns if turn.speaker == USER
    ]
    days = {t.text[s.start : s.end].title() for t in turns for s in t.spans if s.slot == "day"}
    assert len({day for day in days if day.endswith("day")}) == 7
    assert all(re.fullmatch(r"\w+day|Tomorrow|\d+ \w+|\w+ \d+\w*", day) for day in days)
    assert "Reykjavík" in str(first.responses("test"))
    assert "Reykjavík" not in str(first.responses("train"))
