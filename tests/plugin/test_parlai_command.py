"""The real `parlai` and `pmem` commands, as separate processes, outside the checkout."""

import json
import shutil

import pytest
from domains import write_jsonl
from rankers import plant_dialogs

DEMO = ("-t", "response_ranking:demo")


@pytest.fixture(scope="module")
def training(shell):
    return shell.parlai("train_model", "-m", "pmem", *DEMO, "-mf", "models/demo", "-eps", 4)


def test_training_writes_one_model_file_and_no_warning(shell, training):
    assert (shell.folder / "models/demo").is_file()
    assert "WARN" not in training.stdout
    assert "Traceback" not in training.stderr


def test_the_file_alone_evaluates_with_every_metric_and_logs(shell, training):
    shutil.copy(shell.folder / "models/demo", shell.folder / "moved")
    report = shell.evaluate("-mf", "moved", *DEMO, "-dt", "test", "--world-logs", "log.jsonl")
    assert report["accuracy"] == report["hits@1"] > 0.98
    assert report["hits@1"] <= report["mrr"] <= report["hits@5"] <= report["hits@100"] <= 1
    assert report["rank"] >= 1

    lines = (shell.folder / "log.jsonl").read_text().splitlines()
    dialogs = [
        [(asked["eval_labels"][0], reply["text"]) for asked, reply in json.loads(line)["dialog"]]
        for line in lines
    ]
    turns = [pair for dialog in dialogs for pair in dialog]
    assert (len(dialogs), len(turns)) == (200, report["exs"])
    assert max(map(len, lines)) < 100_000

    def share(cases):
        return pytest.approx(sum(cases) / len(cases))

    assert report["accuracy"] == share([label == text for label, text in turns])
    assert report["dialog_accuracy"] == share([all(a == b for a, b in d) for d in dialogs])
    signs = ("Circuit", "Ramble", "Trail", "Wander", ".example", "+44")
    assert report["entity_accuracy"] == share(
        [a == b for a, b in turns if any(s in a for s in signs)]
    )


def test_interactive_asks_for_the_profile_and_holds_a_whole_conversation(shell, training):
    lines = [
        "senior",
        "generous",
        "",
        "Hi! A tour in Oslo about history for two on Friday, please.",
    ]
    lines += ["No, thanks.", "Actually, make it Kyoto.", "Perfect.", "Yes."]
    lines += ["How can I contact them?"]
    output = shell.parlai("interactive", "-mf", "models/demo", stdin="\n".join(lines)).stdout
    assert "age: adult, senior, young" in output
    expected = ["api_call Oslo history", "May I suggest", "May I suggest", "api_call Kyoto history"]
    expected += ["May I suggest", "Shall I book it?", "book(day=", "Your reference is T"]
    for text in [*expected, "telephone them on +44"]:
        output = output[output.index(text) + len(text) :]


def test_display_commands_show_turns(shell, training):
    assert "api_call" in shell.parlai("display_data", *DEMO).stdout
    assert "model: api_call" in shell.parlai("display_model", "-mf", "models/demo", *DEMO).stdout


def test_pmem_demo_shows_accuracy_and_two_profiles(shell, training):
    output = shell.run("pmem", "demo").stdout
    assert "Test accuracy: " in output
    assert "Find them at" in output
    assert "You may telephone them on" in output


def test_bad_input_gets_one_line_and_leaves_the_model_alone(shell, training):
    folder = shell.folder / "mine"
    folder.mkdir()
    write_jsonl(folder / "train.jsonl", plant_dialogs())
    (folder / "test.jsonl").write_text("\n{oops\n")
    before = (shell.folder / "models/demo").read_bytes()
    arguments = ("-m", "pmem", "-t", "response_ranking", "--dialogs", "mine", "-mf", "models/demo")
    done = shell.parlai("train_model", *arguments, check=False)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("error: mine/test.jsonl:2: isn't a whole JSON")
    assert "Traceback" not in done.stderr
    assert (shell.folder / "models/demo").read_bytes() == before


def test_other_programs_import_nothing_for_the_hook(shell):
    program = (
        "import sys; print(sorted(m for m in sys.modules if m.startswith(('parlai', '_parlai'))))"
    )
    assert shell.run("python", "-c", program).stdout.strip() == "['_parlai_pmem_hook']"


def test_a_mistyped_model_path_gets_one_line(shell):
    done = shell.parlai("interactive", "-mf", "nope", "--user-profile", "a=b", check=False)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (1, "error: nope: no such model file")


@pytest.mark.parametrize(
    ("flags", "message"),
    [("-t slot_tagging:demo", "add -m ssdmn"), ("-m pmem -t response_rank", "no such task")],
)
def test_a_missing_agent_or_an_unknown_task_gets_one_line(shell, flags, message):
    done = shell.parlai("train_model", "-mf", "unmade", *flags.split(), check=False)
    assert done.returncode == 1 and message in done.stderr and done.stderr.count("\n") == 1
