"""`-t response_ranking:sgd:SERVICE`, on a few dialogs of our own in SGD's layout."""

import pytest
from parlai.core.message import Message
from parlai.core.params import ParlaiParser
from parlai.core.worlds import create_task_agent_from_taskname
from releases import write_sgd_calls

TASK = "response_ranking:sgd:Restaurants_1"
BOOKING = 'ReserveTable(city="Køge", date="2019-03-02")'


def test_it_trains_and_reports_calls_moves_and_rash_calls(shell):
    write_sgd_calls(shell.datapath)
    shell.parlai("train_model", "-m", "pmem", "-t", TASK, "-mf", "tables", "-tstep", 100)
    report = shell.evaluate("-mf", "tables", "-t", TASK, "-dt", "test")
    assert [report[name] for name in ("call_accuracy", "move_accuracy", "rash_calls")] == [1, 1, 0]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ({"text": BOOKING, "call": {"name": "ReserveTable"}}, [1, 1 / 3, 2 / 3]),
        ({"text": "ReserveTable()", "call": {"name": "ReserveTable"}}, [0, 1 / 3, 2 / 3]),
        ({"text": "Sure?", "acts": {"confirm": []}}, [0, 1 / 3, 0]),
    ],
)
def test_an_agent_that_always_does_one_thing_scores_by_its_share(tmp_path, reply, expected):
    write_sgd_calls(tmp_path, cities=["Køge"])
    flags = ["-t", TASK, "-dt", "test", "--datapath", str(tmp_path)]
    (teacher,) = create_task_agent_from_taskname(ParlaiParser().parse_args(flags))
    for _ in range(teacher.num_examples()):
        teacher.act()
        teacher.observe(Message(reply))
    report = teacher.report()
    scores = [report[name].value() for name in ("call_accuracy", "move_accuracy", "rash_calls")]
    assert scores == pytest.approx(expected)
