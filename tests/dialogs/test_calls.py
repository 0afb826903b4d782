"""Tool calls read the same in our format and in each provider's."""

import json

import pytest

from parlai_pmem import InputError
from parlai_pmem.dialogs.events import Call, Result, Say, UserTurn
from parlai_pmem.dialogs.readers.jsonl import parse_dialog, to_record

ASKED = {"role": "user", "content": "Tea?"}
ARGUMENTS, STOCK = {"kind": "green", "cups": 2}, [{"name": "Sencha", "price": 4.5}]
CALLED = {"name": "find_tea", "arguments": json.dumps(ARGUMENTS)}
SHAPES = {
    "ours": {
        "turns": [
            {"speaker": "user", "text": "Tea?"},
            {"speaker": "system", "text": "Let me see."},
            {"speaker": "system", "call": CALLED | {"arguments": ARGUMENTS}, "results": STOCK},
        ]
    },
    "tool_calls": {
        "tools": [{"type": "function", "function": {"name": "find_tea"}}],
        "messages": [
            {"role": "system", "content": "You sell tea."},
            ASKED,
            {
                "role": "assistant",
                "content": "Let me see.",
                "tool_calls": [{"id": "a", "type": "function", "function": CALLED}],
            },
            {"role": "tool", "tool_call_id": "a", "content": json.dumps(STOCK)},
        ],
    },
    "function_call": {
        "messages": [
            ASKED,
            {"role": "assistant", "content": "Let me see.", "function_call": CALLED},
            {"role": "function", "name": "find_tea", "content": json.dumps(STOCK)},
        ]
    },
    "tool_use": {
        "messages": [
            ASKED,
            {
                "role": "assistant",
                "content": [
                    {"type": "text", "text": "Let me see."},
                    {"type": "tool_use", "id": "a", "name": "find_tea", "input": ARGUMENTS},
                ],
            },
            {
                "role": "user",
                "content": [
                    {
                        "type": "tool_result",
                        "tool_use_id": "a",
                        "content": [{"type": "text", "text": json.dumps(STOCK)}],
                    }
                ],
            },
        ]
    },
}


def calling(*answers, arguments="{}"):
    calls = [{"id": id, "function": {"name": id, "arguments": arguments}} for id in ("a", "b")]
    messages = [{"role": "assistant", "content": None, "tool_calls": calls}]
    messages += ({"role": "tool", "tool_call_id": id, "content": text} for id, text in answers)
    return parse_dialog({"messages": messages}, "log:7").turns


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_gives_the_same_events(shape):
    dialog = parse_dialog(SHAPES[shape] | {"now": "2027-03-01T09:30:00Z", "user": "u-1"}, "")
    events = UserTurn("Tea?"), Say("Let me see."), Call("find_tea", ARGUMENTS, Result((*STOCK,)))
    assert dialog.turns == events and dialog.now.isoformat() == "2027-03-01T09:30:00"
    again = parse_dialog(json.loads(json.dumps(to_record(dialog))), "")
    assert (again.turns, again.now) == (dialog.turns, dialog.now)


def test_parallel_calls_get_their_own_results_in_any_order():
    first, second = calling(("b", '{"error": "closed"}'), ("a", '{"order": {"id": 7}}'))
    assert first == Call("a", {}, Result(fields={"order.id": 7}))
    assert second == Call("b", {}, Result(error="closed"))


def test_a_result_may_be_plain_text_or_missing():
    assert calling(("a", "Sunny")) == (Call("a", {}, Result(fields={"result": "Sunny"})), Call("b"))


@pytest.mark.parametrize(
    ("arguments", "cause"), [('{"cups": ', "aren't JSON"), ("[2]", "must be an object")]
)
def test_faulty_arguments_are_named_with_their_place(arguments, cause):
    with pytest.raises(InputError, match=f"log:7: turn 1: the call's arguments {cause}"):
        calling(arguments=arguments)


def test_a_now_that_is_no_date_is_refused():
    with pytest.raises(InputError, match='log:7: "now" must be an ISO date'):
        parse_dialog({"now": "soon", "turns": []}, "log:7")
