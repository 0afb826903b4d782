"""Reads CLINC150 (Larson et al., 2019) and BANKING77 (Casanueva et al., 2020): single questions."""

from pathlib import Path

from parlai_pmem.dialogs.corpus import Corpus, Split
from parlai_pmem.dialogs.events import Dialog, Say, UserTurn
from parlai_pmem.dialogs.readers.lines import read_lines
from parlai_pmem.errors import InputError

FEW_EXAMPLES = (5, 10)  # for each intent, in the released few-example training splits
OUT_OF_SCOPE = "out of scope"  # the reply to a question that has no intent, never in training


def read_questions(folder: Path, examples: int | None = None) -> Corpus:
    """Each reply is an intent's name. Training has `examples` of each intent, or all of them."""

    def read(split: Split) -> list[Dialog]:
        if split == "train":
            return _dialogs(folder, split if examples is None else f"{split}_{examples}")
        dialogs = _dialogs(folder, split)
        if (folder / "oos").is_dir():
            dialogs += _dialogs(folder, f"oos/{split}", OUT_OF_SCOPE)
        return dialogs

    return Corpus(read)


def _dialogs(folder: Path, part: str, reply: str = "") -> list[Dialog]:
    path, labels = folder / part / "seq.in", folder / part / "label"
    questions, intents = list(read_lines(path)), list(read_lines(labels))
    if len(questions) != len(intents):
        raise InputError(f"{labels}: has {len(intents)} lines, but {path} has {len(questions)}")
    return [
        Dialog(
            (UserTurn(question), Say(reply or intent.replace("_", " "))),
            id=f"{part}/{number}",
            place=f"{path}:{number}",
        )
        for (number, question), (_, intent) in zip(questions, intents, strict=True)
    ]
