"""`pmem draft DIR`: writes what the assistant would say and do, for the builder to edit."""

from dataclasses import replace
from pathlib import Path

from parlai_pmem import files
from parlai_pmem.dialogs.readers.folder import ASSISTANT_FILE, read_folder
from parlai_pmem.errors import InputError
from parlai_pmem.learning.domain import learn_domain
from parlai_pmem.learning.draft_file import draft_text


def run(folder: Path, out: Path | None, min_dialogs: int) -> int:
    corpus = read_folder(folder)
    path = out or corpus.assistant_file or folder.expanduser() / ASSISTANT_FILE
    if path.exists():
        raise InputError(f"{path}: exists, and may have your edits; name another file with --out")
    if corpus.candidates:
        raise InputError(f"{folder}: its candidates.txt says what may be said; remove it first")
    if not corpus.responses("train"):
        raise InputError(f"{folder}: the dialogs have no system turn to draft a reply from")
    learnt = learn_domain(replace(corpus, assistant_file=None), min_dialogs=min_dialogs)
    domain, draft = learnt.domain, learnt.draft
    files.replace(path, draft_text(domain).encode())
    print(f"Wrote {path}. Replies: {len(domain.replies)}. Tools: {len(domain.tools)}.")
    if left_out := len({*draft.withheld, *draft.unsourced}):
        print(f"Logged turns left out, whole or in part: {left_out:,}. `pmem check` says why.")
    return 0
