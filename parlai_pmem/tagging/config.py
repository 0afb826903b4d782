"""The tagger's options. The defaults are `-m ssdmn`; the paper's systems are other values."""

from dataclasses import dataclass

from parlai_pmem.config import MIN_DIALOGS, TrainingConfig, option


@dataclass(frozen=True)
class TaggerConfig(TrainingConfig):
    # The paper's parts.
    embedding_size: int = option(64, "Size of a word's vector.", least=1)
    hidden_size: int = option(64, "Size of each LSTM's state and of a memory entry.", least=1)
    user_memory: str = option(
        "words",
        "What has an entry in the user memory: each past word, or each past utterance.",
        choices=("words", "utterances", "none"),
    )
    system_memory: str = option(
        "slots",
        "What is kept of the system's turns: the targeted slots of all or of the last, or each "
        "utterance, read as words into the user memory.",
        choices=("slots", "last", "utterances", "none"),
    )
    memory_turns: int = option(32, "How many user turns back the memories reach.", least=1)
    cca: bool = option(True, "Start the projection of targeted slots from CCA.")
    word_vectors: str = option("", "A file of word vectors in GloVe's text format.")
    dropout: float = option(0.3, "The share of units dropped in training.", least=0, below=1)
    min_dialogs: int = option(
        MIN_DIALOGS, "People whose dialogs must have a word for the model to store it.", least=1
    )

    # What the default adds.
    word_features: bool = option(
        True, "Read each word's affixes and shape, and whether the system or kb.csv has it."
    )
    turn_layers: int = option(
        1, "Layers of a BiLSTM within the turn, which also sees the last system turn.", least=0
    )
    act_types: bool = option(True, "Read what the system did to each slot, and how long ago.")
    crf: bool = option(True, "Choose a turn's tags jointly, with a conditional random field.")
    word_dropout: float = option(
        0.1, "The share of words read without their own vector in training.", least=0, below=1
    )
    augmentation: float = option(
        0.5,
        "The share of values swapped in training; 0 also ends all other noise in the text.",
        least=0,
        below=1,
    )
    encoder: str = option("", "A pretrained transformer's name or folder, to encode the words.")
    encoder_learningrate: float = option(1e-4, "The step size for --encoder's weights.", least=0)
    encoder_bfloat16: bool = option(False, "Train --encoder in bfloat16: faster on new hardware.")

    learningrate: float = option(0.008, "The optimizer's step size.", least=0)
    weight_decay: float = option(0.2, "Shrinks the weights at each update.", least=0)
    averaging: float = option(
        0.995, "Decay of the running average of weights; 0 for none.", least=0, below=1
    )
    gradient_clip: float = option(5.0, "The gradient's largest norm; 0 for no limit.", least=0)
    dialogs_per_update: int = option(
        0, "Dialogs that one update learns from; 0 for as many as hold 48 to 96 turns.", least=0
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.encoder == "none":  # as -m pmem spells it
            object.__setattr__(self, "encoder", "")
