"""`pmem demo`: trains on the demo domain through ParlAI, then shows the model at work."""

from pathlib import Path

from parlai.scripts.eval_model import EvalModel
from parlai.scripts.train_model import TrainModel

from parlai_pmem.assistant.ranker import Ranker
from parlai_pmem.devices import use_one_thread
from parlai_pmem.model_zoo.store import card_of

TASK = "response_ranking:demo"
PROFILES = (
    {"age": "young", "budget": "tight", "mobility": "walking"},
    {"age": "senior", "budget": "generous", "mobility": "wheelchair"},
)
SCRIPT = (
    "Hi! I'd like a tour in Reykjavík about street art, for two.",
    "On Saturday.",
    "Anything else?",
    "Sounds good, book it.",
    "Yes.",
    "How can I contact them?",
)


def run(model_file: Path) -> int:
    use_one_thread()
    options = {"task": TASK, "model_file": model_file.as_posix(), "loglevel": "warn"}
    if model_file.exists() or card_of(model_file):
        print(f"{model_file} is already trained; another -mf trains a new model.")
        report = EvalModel.main(datatype="test", **options)
    else:
        print(f"Running: parlai train_model -m pmem -t {TASK} -mf {model_file}")
        _, report = TrainModel.main(model="pmem", **options)
    print(f"\nTest accuracy: {float(report['accuracy']):.2%} of {report['exs']} turns")

    ranker = Ranker.load(model_file)
    for profile in PROFILES:
        print("\nProfile:", ", ".join(map("=".join, profile.items())))
        chat = ranker.start(profile)
        for text in SCRIPT:
            print(f"  user:   {text}")
            for reply in chat.send(text):
                print(f"  system: {reply.label}")
    print(f"\nTalk to it yourself: parlai interactive -mf {model_file}")
    return 0
