"""`pmem teach DIR`: a page on which the builder corrects the assistant of that folder."""

import logging
from pathlib import Path

from parlai_pmem.assistant.assistant import Assistant
from parlai_pmem.assistant.ranker import Ranker
from parlai_pmem.assistant.relearning import relearnt
from parlai_pmem.authoring.project import read_project
from parlai_pmem.commands import draft
from parlai_pmem.commands.init import training_command
from parlai_pmem.config import MIN_DIALOGS
from parlai_pmem.dialogs.readers.file_names import files_by_role
from parlai_pmem.dialogs.readers.jsonl import read_jsonl
from parlai_pmem.serving.classroom import Classroom
from parlai_pmem.serving.server import announce, listen
from parlai_pmem.serving.server import run as run_app
from parlai_pmem.serving.teach_api import create_teach_app


def run(folder: Path, model: Path | None, logs: Path | None, port: int) -> int:
    logging.getLogger("parlai_pmem").setLevel(logging.ERROR)  # or each change would repeat them
    corpus, folder = read_project(folder), folder.expanduser()
    if not model and (folder / "model").is_file():
        model = folder / "model"
    logs = logs or files_by_role(list(folder.iterdir())).get("train")
    logged = read_jsonl(logs) if logs else []
    with listen("127.0.0.1", port) as listener:
        ranker = Ranker.load(model, device="cpu") if model else None
        if not corpus.assistant_file:
            draft.run(folder, None, ranker.config.min_dialogs if ranker else MIN_DIALOGS)
        if ranker:  # whose folder may have changed
            ranker = relearnt(ranker, read_project(folder, is_brief=True).with_held_out())
        else:
            print("Training, as there is no model to start from; -mf names one.", flush=True)
            ranker = Assistant.train(folder, device="cpu", refit=False).ranker
        app = create_teach_app(Classroom(folder, ranker, logged))
        run_app(app, listener, on_ready=lambda: announce(listener))
    print(f"Your changes are in the folder. To train on them:\n  {training_command(folder)}")
    return 0
