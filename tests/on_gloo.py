"""One process of `multiprocessing_train` or `multiprocessing_eval`, on the CPU.

    python on_gloo.py RANK PROCESSES RENDEZVOUS_FILE (train | eval) FLAGS...

ParlAI's own launchers insist on CUDA and NCCL, in just the three functions replaced here.
"""

import contextlib
import json
import sys
import zlib
from pathlib import Path

from torch import distributed


def all_gather_list(data):
    gathered = [None] * distributed.get_world_size()
    distributed.all_gather_object(gathered, data)
    return gathered


def main(rank, processes, rendezvous, script, *flags):
    from parlai.utils import distributed as parlai_distributed

    @contextlib.contextmanager
    def context(_, opt, *__, **___):
        distributed.init_process_group(
            "gloo", f"file://{rendezvous}", rank=int(rank), world_size=int(processes)
        )
        yield opt
        distributed.destroy_process_group()

    parlai_distributed.distributed_context = context
    for module in list(sys.modules.values()):
        if getattr(module, "__name__", "").startswith("parlai.") and "all_gather_list" in vars(
            module
        ):
            module.all_gather_list = all_gather_list

    from parlai.scripts import multiprocessing_eval, multiprocessing_train
    from parlai.utils import fsdp

    from parlai_pmem.trainer import Trainer

    fsdp.fsdp_join = lambda *_: contextlib.nullcontext()
    seen = {"dialogs": []}
    learn = Trainer.learn

    def watched(trainer, dialogs, **options):
        dialogs = list(dialogs)
        losses = learn(trainer, dialogs, **options)
        if seen.get("kind") != trainer.model.kind:  # an assistant's own tagger has come first
            seen.update(kind=trainer.model.kind, dialogs=[])
        seen["dialogs"] += [dialog.place for dialog in dialogs]
        seen["weights"] = [zlib.crc32(each.cpu().numpy().tobytes()) for each in trainer.averages]
        return losses

    Trainer.learn = watched
    if script == "train":
        opt = multiprocessing_train.setup_args().parse_args(list(flags))
        report = multiprocessing_train.multiprocess_train(int(rank), opt)[1]
    else:
        opt = multiprocessing_eval.setup_args().parse_args(list(flags))
        report = multiprocessing_eval.multiprocess_eval(int(rank), opt)
    seen["report"] = {name: float(value) for name, value in report.items()}
    Path(f"{rendezvous}.{rank}.json").write_text(json.dumps(seen))


if __name__ == "__main__":
    main(*sys.argv[1:])
