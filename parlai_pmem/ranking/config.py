"""The ranker's options. A row of the paper's tables is one choice of these."""

from dataclasses import dataclass

from parlai_pmem.config import MIN_DIALOGS, TrainingConfig, flag, option
from parlai_pmem.errors import InputError
from parlai_pmem.replies.inventory import NO_MATCH_TEXT

AUTO, NONE = "auto", "none"


@dataclass(frozen=True)
class RankerConfig(TrainingConfig):
    learningrate: float = option(0.003, "The optimizer's step size.", least=0)
    weight_decay: float = option(0.1, "Shrinks the weights at each update.", least=0)
    dialogs_per_update: int = option(
        16, "Dialogs that one update learns from; 0 for as many as hold about 64 turns.", least=0
    )
    embedding_size: int = option(64, "The width of words, memories and profiles.", least=4)
    hops: int = option(3, "How many times the memories are read.", least=1)
    context_memory: bool = option(True, "Read the dialog so far, not only its last utterance.")
    memory_size: int = option(250, "The latest utterances that the context memory holds.", least=1)
    profile_embedding: bool = option(True, "Add the profile to the query at each hop.")
    tendency_weights: bool = option(True, "Weigh each response by how well it suits the profile.")
    global_memory: bool = option(True, "Read what was said in similar users' training dialogs.")
    global_memory_size: int = option(1000, "Utterances kept for each group of users.", least=1)
    similar_by: str = option(
        "", "The profile attributes that similar users share, as gender,age. Empty for all."
    )
    preference: bool = option(True, "Learn which columns each profile prefers to hear of.")
    grounding: bool = option(
        True, "Score responses as templates filled from the knowledge base and the dialog."
    )
    encoder: str = option(
        AUTO,
        "A pretrained sentence encoder's name or folder, or none. auto takes all-MiniLM-L6-v2 "
        "for people's English.",
    )
    hold_encoder: bool = option(
        True, "Store the encoder in the model file. If not, it is fetched by name when loaded."
    )
    min_dialogs: int = option(
        MIN_DIALOGS,
        "What the dialogs of fewer people than this have stays out of the model.",
        least=1,
    )
    tagger_turns: int = option(
        30_000,
        "User turns that the tagger trains on, where the dialogs need one; 0 for none.",
        least=0,
    )
    column_penalty: float = option(
        0.005, "Keeps columns that don't matter from swaying the choice of an item.", least=0
    )
    word_dropout: float = option(0.15, "The share of words hidden in training.", least=0, below=1)
    variation: float = option(
        0.15,
        "How often training dialogs are varied as live users would: greeting and asking in one "
        "go, answering out of turn, leaving out part of the profile, or changing their mind "
        "after an offer.",
        least=0,
        below=1,
    )
    caution: float = option(
        0.2,
        "A live turn is declined if it is less likely than this to be in scope.",
        least=0,
        below=1,
        changeable=True,
    )
    fallback: str = option(
        "Sorry, I didn't understand that. Could you put it another way?",
        "The live reply when the model is unsure, or the input is unlike any in training.",
        changeable=True,
    )
    no_match: str = option(
        NO_MATCH_TEXT,
        "The live reply to an empty look-up, if the model has learnt none.",
        changeable=True,
    )

    # What only the paper's presets change.
    time_features: str = option(
        "age", "What tells the memory when something was said.", choices=("age", "index")
    )
    context_attention: bool = option(True, "Attend to the dialog. If not, sum its words.")
    profile_words: str = option(
        "none",
        "Also give the profile as words: as the user's first utterance, or in a split memory.",
        choices=("none", "utterance", "split"),
    )
    similar_users: bool = option(True, "If not, the global memory holds random users' dialogs.")
    mentioned: str = option(
        "known",
        "Which items get the preference, without grounding: all that were looked up or named; "
        "only the named; or all, graded as looked up, named, or named last.",
        choices=("known", "named", "graded"),
    )
    column_words: bool = option(
        False, "Without grounding, add the column of each entity to a candidate's words."
    )
    positive_preference: bool = option(True, "Start it above zero, where the ReLU lets it learn.")
    xavier: bool = option(False, "Draw the first weights as Glorot and Bengio do.")
    sum_losses: bool = option(False, "Sum an update's losses over its turns; don't average them.")
    margin: float = option(
        0.0, "Above 0: a margin loss against sampled candidates, not cross-entropy.", least=0
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.grounding and self.encoder not in (AUTO, NONE):
            raise InputError(f"--encoder {self.encoder}: needs --grounding true")
        for name, default in (("margin", 0), ("mentioned", "known"), ("column_words", False)):
            if self.grounding and getattr(self, name) != default:
                raise InputError(f"{flag(name)} {getattr(self, name)}: needs --grounding false")
