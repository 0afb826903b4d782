"""Counts torch's operator calls. On a GPU each is about one launch, and launches bound a step."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from measuring import Row
from parlai.scripts.train_model import TrainLoop, setup_args
from torch.utils._python_dispatch import TorchDispatchMode

from parlai_pmem.trainer import Trainer

SYSTEMS = (
    ("-m pmem", "personalized_babi:small:5"),
    ("-o pmem/paper/personalized_memn2n", "personalized_babi:small:5"),
    ("-m ssdmn", "slot_tagging:sgd:Buses_1"),
    ("-o ssdmn/paper/ssdmn", "slot_tagging:sgd:Buses_1"),
)


class Count(TorchDispatchMode):
    calls = 0

    def __torch_dispatch__(self, operator: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.calls += not operator.is_view
        return operator(*args, **kwargs or {})


def table() -> Iterator[Row]:
    for flags, task in SYSTEMS:
        agent = TrainLoop(setup_args().parse_args([*flags.split(), "-t", task])).agent
        model, trainer = agent.core, Trainer(agent.core)
        dialogs = agent.corpus.dialogs("train")[: model.config.dialogs_per_update]
        trainer.learn(dialogs)  # the first update also makes the optimizer's state
        yield {
            "System": f"`{flags}`",
            "Dialogs in an update": len(dialogs),
            "Calls in an update": _calls(partial(trainer.learn, dialogs)),
            "Calls to predict one dialog": _calls(partial(model.predict, dialogs[:1])),
        }


def _calls(work: Callable[[], object]) -> int:
    with Count() as count:
        work()
    return count.calls
