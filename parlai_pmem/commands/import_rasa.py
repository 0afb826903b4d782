"""`pmem import DIR`: writes our files for a Rasa project, and lists what they lack of it."""

import json
from pathlib import Path

import yaml

from parlai_pmem.authoring.rasa_files import read_rasa
from parlai_pmem.authoring.rasa_import import Conversion
from parlai_pmem.commands.init import training_command, write_new
from parlai_pmem.dialogs.events import Dialog
from parlai_pmem.dialogs.readers.folder import ASSISTANT_FILE
from parlai_pmem.dialogs.readers.jsonl import to_record


def run(project: Path, out: Path | None) -> int:
    rasa, out = read_rasa(project.expanduser()), out or project / "pmem"
    conversion = Conversion(rasa)
    approved, dialogs = conversion.assistant_file(), conversion.dialogs
    command = training_command(out)
    if not (dialogs or conversion.tools):
        dialogs = [Dialog((turn,)) for own in rasa.examples.values() for turn in own]
        command = command.replace("pmem -t response_ranking", "ssdmn -t slot_tagging", 1)
        rasa.leave_out("With no response to learn, the examples can train only the tagger")
    texts = {
        ASSISTANT_FILE: approved
        and yaml.safe_dump(approved, sort_keys=False, allow_unicode=True, width=1000),
        "train.jsonl": "".join(
            json.dumps(to_record(d), ensure_ascii=False) + "\n" for d in dialogs
        ),
    }
    write_new(out, {name: text.encode() for name, text in texts.items() if text})
    counts = [len(dialogs), len(approved.get("replies", ())), len(conversion.tools)]
    print("Wrote {}. Dialogs: {:,}. Replies: {:,}. Tools: {:,}.".format(out, *counts))
    if rasa.left_out:
        print("\nNot carried over:", *rasa.left_out, sep="\n  - ")
    print(f"\nTrain it, keeping all of its words, as you wrote them:\n  {command} --min-dialogs 1")
    return 0
