"""What is written reads back the same, and any other file gives a result or an InputError."""

import csv
import json
from contextlib import contextmanager
from itertools import pairwise

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from rankers import system, user
from releases import sgd_dialog

from parlai_pmem import InputError
from parlai_pmem.dialogs import bio
from parlai_pmem.dialogs.corpus import SPLITS
from parlai_pmem.dialogs.events import Dialog, Result, Say, Span, UserTurn
from parlai_pmem.dialogs.knowledge_base import name_key
from parlai_pmem.dialogs.readers import babi, jsonl
from parlai_pmem.dialogs.readers.conll import read_conll
from parlai_pmem.dialogs.readers.folder import read_candidates, read_folder
from parlai_pmem.dialogs.readers.kb_csv import read_kb
from parlai_pmem.dialogs.readers.restaurants8k import read_restaurants8k
from parlai_pmem.dialogs.readers.sgd import read_sgd
from parlai_pmem.dialogs.readers.sim_m import read_sim_m
from parlai_pmem.dialogs.readers.slot_data import turn_from_tokens
from parlai_pmem.leaderboard.spec import read_spec
from parlai_pmem.tagging.markup import mark_up, read_spans, read_system_turn, write_system_turn
from parlai_pmem.text.tokens import tokenize

quickly = settings(max_examples=40, derandomize=True, deadline=None, database=None)

SLOTS = ["city", "day", "party size"]
texts = st.text("aZ7é日😀 ,;\"'\\\t\n\0\u2028", max_size=8)
words = st.text("aZ7é日😀#-", min_size=1, max_size=4)
sentences = st.lists(words, min_size=1, max_size=3).map(" ".join)
acts = st.dictionaries(
    st.sampled_from(["request", "inform"]), st.lists(st.sampled_from(SLOTS), unique=True).map(tuple)
)


def few(strategy, least=0, **options):
    return st.lists(strategy, min_size=least, max_size=4, **options)


@st.composite
def chunks_within(draw, length):
    """Chunks that may touch, but don't overlap."""
    cuts = sorted(draw(st.sets(st.integers(0, length))))
    chunks = [(draw(st.integers(-1, len(SLOTS) - 1)), *ends) for ends in pairwise(cuts)]
    return [chunk for chunk in chunks if chunk[0] >= 0]


@st.composite
def chunked(draw, sequences):
    sequence = draw(sequences)
    return sequence, draw(chunks_within(len(sequence)))


def named(chunks):
    return tuple(Span(SLOTS[slot], start, end) for slot, start, end in chunks)


user_turns = chunked(texts).map(lambda pair: UserTurn(pair[0], named(pair[1])))
system_turns = st.tuples(texts, acts, few(words)).map(
    lambda drawn: Say(drawn[0], acts=drawn[1], result=Result(tuple(drawn[2])) if drawn[2] else None)
)
token_turns = chunked(few(words, least=1))


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    """Writes the files into an emptied folder, and returns the first."""
    folder = tmp_path_factory.mktemp("files")

    def save(files):
        for path in folder.iterdir():
            path.unlink()
        for name, content in files.items():
            text = content if isinstance(content, str) else json.dumps(content)
            (folder / name).write_bytes(text.encode(errors="surrogateescape"))
        return folder / next(iter(files))

    return save


@quickly
@given(
    few(user_turns | system_turns).map(tuple), st.dictionaries(words, words), texts, st.booleans()
)
def test_jsonl_round_trip(save, turns, profile, label, escaped):
    record = jsonl.to_record(Dialog(turns, profile, id=label))
    (read,) = jsonl.read_jsonl(save({"a.jsonl": json.dumps(record, ensure_ascii=escaped)}))
    assert (read.turns, read.profile, read.id) == (turns, profile, label)


@quickly
@given(few(token_turns), st.sampled_from([" ", "\t", " NN "]))
def test_conll_round_trip(save, turns, between):
    tag_names = ["O", *(f"{prefix}-{slot}" for slot in range(len(SLOTS)) for prefix in "BI")]
    text = ""
    for tokens, chunks in turns:
        tags = bio.tags_from_chunks(chunks, len(tokens))
        text += "".join(f"{t}{between}{tag_names[n]}\n" for t, n in zip(tokens, tags, strict=True))
        text += "\n"
    for dialog, (tokens, chunks) in zip(read_conll(save({"a.conll": text})), turns, strict=True):
        (turn,) = dialog.turns
        assert turn.text.split(" ") == tokens
        assert [
            (int(slot), turn.text[start:end].split(" ")) for slot, start, end in turn.spans
        ] == [(slot, tokens[first:after]) for slot, first, after in chunks]


@quickly
@given(
    few(st.tuples(words, texts, texts), least=1, unique_by=lambda row: name_key(row[0])),
    st.sampled_from(",;\t"),
)
def test_kb_round_trip(save, rows, separator):
    path = save({"kb.csv": ""})
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([("name", "a", "b"), *rows])
    try:
        read = read_kb(path).rows
    except InputError as error:
        assume("each give a table" not in str(error))  # cells full of another separator
        assume("takes in the next rows" not in str(error))  # or a cell that holds a whole row
        raise
    assert read == [[cell.strip() for cell in row] for row in rows]


@quickly
@given(few(sentences, unique=True), st.sampled_from(["\n", "\r\n", " \n\n"]))
def test_candidates_round_trip(save, responses, newline):
    assert read_candidates(save({"a.txt": newline.join(responses * 2)}), []) == tuple(responses)
    numbered = newline.join(f"1 {response}" for response in responses * 2)
    assert babi.read_candidates(save({"a.txt": numbered})) == tuple(responses)


@quickly
@given(few(few(st.tuples(st.none() | sentences, sentences, few(words, unique=True)), 1), 1))
def test_babi_round_trip(save, dialogs):
    text, expected = "", []
    for exchanges in dialogs:
        lines, turns = ["male young"], []
        for said, answer, results in exchanges:
            lines += [f"{said or babi.SILENCE}\t{answer}", *(f"{n} R_size big" for n in results)]
            turns += [UserTurn(said)] * bool(said)
            turns.append(Say(answer, result=Result(tuple(results)) if results else None))
        text += "".join(f"{number} {line}\n" for number, line in enumerate(lines, 1)) + "\n"
        expected.append(tuple(turns))
    read = babi.read_dialogs(save({"a.txt": text}), personalized=True)
    assert [dialog.turns for dialog in read] == expected


@quickly
@given(user_turns)
def test_sgd_and_restaurants8k_round_trip(save, turn):
    slots = [{"slot": s.slot, "start": s.start, "exclusive_end": s.end} for s in turn.spans]
    said = {"speaker": "USER", "utterance": turn.text, "frames": [{"slots": slots}]}
    labels = [
        {"slot": slot, "valueSpan": {"endIndex": end} | ({"startIndex": start} if start else {})}
        for slot, start, end in turn.spans
    ]
    files = {
        "dialogues_1.json": [sgd_dialog(0, "Ferries") | {"turns": [said]}],
        "test.json": [{"userInput": {"text": turn.text}, "labels": labels}],
    }
    folder = save(files).parent
    assert [dialog.turns for dialog in everything(read_sgd(folder, "Ferries"))] == [(turn,)]
    assert read_restaurants8k(folder).dialogs("test")[0].turns == (turn,)


@quickly
@given(token_turns)
def test_sim_m_round_trip(save, written):
    tokens, chunks = written
    slots = [{"slot": s.slot, "start": s.start, "exclusive_end": s.end} for s in named(chunks)]
    record = {"dialogue_id": "1", "turns": [{"user_utterance": {"tokens": tokens, "slots": slots}}]}
    (turn,) = read_sim_m(save({"test.json": [record]}).parent).dialogs("test")[0].turns
    assert [(slot, turn.text[start:end].split(" ")) for slot, start, end in turn.spans] == [
        (slot, tokens[first:after]) for slot, first, after in named(chunks)
    ]


@quickly
@given(st.lists(words, min_size=12, max_size=30))
def test_a_folder_puts_each_dialog_in_a_split_and_no_result_in_the_kb(save, names):
    records = [
        {"id": at, "turns": [system(f"api_call {at}", results=[name])]}
        for at, name in enumerate(names)
    ]
    corpus = read_folder(save({"train.jsonl": "\n".join(map(json.dumps, records))}).parent)
    assert {int(dialog.id) for dialog in everything(corpus)} == set(range(len(names)))
    assert all(corpus.dialogs(split) for split in SPLITS)
    assert not corpus.kb.rows


def everything(corpus):
    return [dialog for split in SPLITS for dialog in corpus.dialogs(split)]


@contextmanager
def at_worst_one_line_about(path):
    try:
        yield
    except InputError as error:
        assert str(error).startswith(str(path))
        assert str(error).isprintable()


def garbled(*pieces):
    """A format's own pieces in any order, among NULs, huge numbers and bytes that aren't UTF-8."""
    pieces += ("\n", "\n", "\r", " ", "\t", "a", "1", "²", "\0", "\ufeff", "9" * 5000)
    text = st.lists(st.sampled_from(pieces), max_size=20).map("".join)
    return st.builds(str.__add__, text, st.sampled_from([""] * 7 + ["\udcff"]))


GARBLED = {
    "jsonl": (jsonl.read_jsonl, garbled('{"turns":[', '{"turns":[]}', *'[]{}":,', "[" * 5000)),
    "conll": (read_conll, garbled(" O\n", " B-a\n", " I-", "#", "-DOCSTART-")),
    "kb": (read_kb, garbled(*',,;"', "name,price\n", "sep=;\n", "Total,")),
    "candidates": (lambda path: read_candidates(path, []), garbled()),
    "facts": (babi.read_facts, garbled("\n1 a R_size ", "R_")),
    "babi": (
        lambda path: babi.read_dialogs(path, personalized=False),
        garbled("1 ", "\n1 a R_rating ", "\n2 a\tb", babi.SILENCE),
    ),
    "spec": (read_spec, garbled("tasks: ", "\nsystems: ", "\nseeds: ", "&a ", "*a", *'[]{}"-:')),
}


@pytest.mark.parametrize("kind", GARBLED)
@quickly
@given(st.data())
def test_a_garbled_file(save, kind, data):
    read, contents = GARBLED[kind]
    with at_worst_one_line_about(path := save({"file": data.draw(contents)})):
        read(path)


ODD_VALUES = [None, True, -1, 10**30, 1.5, "", "\0", "\ud83d", [], [[]], ["\ud83d"], {}, {"": 1}]


@st.composite
def damaged(draw, value):
    """The JSON value with one part, at any depth, left out or replaced."""
    if not (isinstance(value, list | dict) and value and draw(st.integers(0, 7))):
        return draw(st.sampled_from(ODD_VALUES))
    copy = value.copy()
    key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    if draw(st.integers(0, 7)):
        copy[key] = draw(damaged(value[key]))
    else:
        del copy[key]
    return copy


ASKED = user("Oslo") | {"spans": [{"slot": "city", "start": 0, "end": 4}]}
LOOKED_UP = system("api_call", results=["Inn"], acts={"request": ["day"]})


@quickly
@given(damaged({"id": "1", "profile": {"age": "old"}, "turns": [ASKED, LOOKED_UP]}))
def test_a_folder_with_a_damaged_dialog(save, record):
    files = {"train.jsonl": json.dumps(record), "kb.csv": "name\nInn", "candidates.txt": "api_call"}
    with at_worst_one_line_about(path := save(files)):
        for dialog in everything(read_folder(path.parent)):
            json.dumps(jsonl.to_record(dialog), ensure_ascii=False).encode()


SIM_M_TURN = {
    "system_utterance": {"text": "when ?"},
    "system_acts": [{"type": "REQUEST", "slot": "day"}],
    "user_utterance": {"tokens": ["now"], "slots": [{"slot": "a", "start": 0, "exclusive_end": 1}]},
}
CORPORA = {
    "sgd": (lambda folder: read_sgd(folder, "A"), "dialogues_1.json", sgd_dialog(0, "A")),
    "sim_m": (read_sim_m, "test.json", {"dialogue_id": "1", "turns": [SIM_M_TURN]}),
    "restaurants8k": (
        read_restaurants8k,
        "test.json",
        {"userInput": {"text": "9"}, "labels": [{"slot": "a", "valueSpan": {"endIndex": 1}}]},
    ),
}


@pytest.mark.parametrize("kind", CORPORA)
@quickly
@given(st.data())
def test_a_damaged_corpus(save, kind, data):
    read, name, record = CORPORA[kind]
    with at_worst_one_line_about(path := save({name: [record, data.draw(damaged(record))]})):
        read(path.parent).dialogs("test")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("title: " + "[" * 5000, "nests too deeply"),
        (r'title: "\U00110000"', "isn't YAML"),
        (r'title: "\UFFFFFFFF"', "isn't YAML"),
        (r'title: "\ud83d"', ":3: .* isn't a character"),
        (r'flags: "-x \0"', ":3: .* isn't a character"),
        (f"seeds: [{'9' * 5000}]", ":3: expected seeds"),
    ],
    ids=lambda value: value[:20],
)
def test_a_spec_that_yaml_chokes_on_or_lets_through(save, line, message):
    with pytest.raises(InputError, match=message):
        read_spec(save({"s.yaml": f"tasks: [a]\nsystems: [-m b]\n{line}"}))


@quickly
@given(chunks_within(8))
def test_chunks_survive_as_tags(chunks):
    assert bio.chunks_from_tags(bio.tags_from_chunks(chunks, 8)) == chunks


@quickly
@given(st.lists(st.integers(0, bio.tag_count(2) - 1)))
def test_any_tags_give_chunks_that_keep_each_tokens_slot(tags):
    mended = bio.tags_from_chunks(bio.chunks_from_tags(tags), len(tags))
    assert [(tag + 1) // 2 for tag in mended] == [(tag + 1) // 2 for tag in tags]


@quickly
@given(few(st.tuples(st.integers(0, 2), st.integers(0, 4), st.integers(5, 8)), least=1))
def test_of_overlapping_chunks_the_longest_is_kept(chunks):
    longest = max(chunks, key=lambda chunk: chunk[2] - chunk[1])
    assert bio.chunks_from_tags(bio.tags_from_chunks(chunks, 8)) == [longest]


@quickly
@given(token_turns)
def test_a_span_of_whole_words_survives_as_tokens(written):
    turn = turn_from_tokens(written[0], named(written[1]))
    tokens = tokenize(turn.text)
    for span in turn.spans:
        first, after = tokens.covering(span.start, span.end)
        assert (tokens.starts[first], tokens.ends[after - 1]) == (span.start, span.end)


@quickly
@given(user_turns)
def test_spans_survive_as_markup(turn):
    assert tuple(read_spans(mark_up(turn.text, turn.spans), turn.text)) == turn.spans


@quickly
@given(texts.map(str.strip), acts)
def test_a_system_turn_survives_as_a_line(text, acts):
    turn = Say(text, acts=acts)
    assert read_system_turn(write_system_turn(turn)) == turn
