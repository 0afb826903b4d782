"""`pmem draft DIR`: writes what the assistant would say and do, for the builder to edit."""

from dataclasses import replace
from pathlib import Path

from parlai_pmem import files
from parlai_pmem.authoring.project import read_project
from parlai_pmem.dialogs.readers.folder import ASSISTANT_FILE
from parlai_pmem.errors import InputError
from parlai_pmem.learning.domain import learn_domain
from parlai_pmem.learning.draft_file import draft_text
from parlai_pmem.learning.redrafting import record, redraft
from parlai_pmem.replies.assistant_file import read_assistant_file


def run(folder: Path, out: Path | None, min_dialogs: int) -> int:
    corpus = read_project(folder)
    path = out or corpus.assistant_file or folder.expanduser() / ASSISTANT_FILE
    if corpus.candidates:
        raise InputError(f"{folder}: its candidates.txt says what may be said; remove it first")
    if not corpus.responses("train"):
        raise InputError(f"{folder}: the dialogs have no system turn to draft a reply from")
    edited = read_assistant_file(path) if path.exists() else None
    # From the dialogs of the model that training saves, so that both find the same replies.
    corpus = corpus.with_held_out() if corpus.is_worth_refitting else corpus
    learnt = learn_domain(replace(corpus, assistant_file=None), min_dialogs=min_dialogs)
    domain, draft = learnt.domain, learnt.draft
    if edited:
        text, replies, tools = redraft(edited, learnt)
        summary = f"Kept {path}. New replies: {len(replies)}. New tools: {len(tools)}."
        summary += " Each is marked # NEW." * bool(replies or tools)
    else:
        text = f"{draft_text(domain)}\n{record(domain)}"
        summary = f"Wrote {path}. Replies: {len(domain.replies)}. Tools: {len(domain.tools)}."
    files.replace(path, text.encode())
    print(summary)
    if left_out := len({*draft.withheld, *draft.unsourced}):
        print(f"Logged turns left out, whole or in part: {left_out:,}. `pmem check` says why.")
    return 0
