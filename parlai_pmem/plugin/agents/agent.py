"""What our agents share: options, loading and saving, and learning from whole dialogs.

`TorchAgent`'s own way of working re-vectorizes the history at each turn, which costs more than
our models do. So this class keeps its interface, and replaces its machinery.
"""

import atexit
import gc
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, ClassVar

import torch
from filelock import FileLock
from parlai.core import build_data
from parlai.core.exceptions import StopTrainException
from parlai.core.loader import load_teacher_module
from parlai.core.message import Message
from parlai.core.metrics import GlobalAverageMetric, GlobalFixedMetric, Metric
from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser
from parlai.core.torch_agent import TorchAgent
from parlai.tasks.tasks import ids_to_tasks
from parlai.utils import logging
from parlai.utils.data import DatatypeHelper
from tqdm import tqdm

from parlai_pmem import model_file, parallel
from parlai_pmem.assistant.training import refit
from parlai_pmem.config import Schedule, flag, options_of
from parlai_pmem.devices import chosen, one_thread, use_one_thread
from parlai_pmem.dialogs.corpus import REFIT_BELOW, Corpus
from parlai_pmem.dialogs.events import Dialog
from parlai_pmem.errors import InputError
from parlai_pmem.model import Model, seed_everything
from parlai_pmem.plugin import options
from parlai_pmem.plugin.agents import resuming, scoring
from parlai_pmem.plugin.exits import exit_on_bad_input
from parlai_pmem.plugin.patches import interrupts, short_help
from parlai_pmem.plugin.process import is_parlai_command
from parlai_pmem.plugin.teachers.teacher import CorpusTeacher, FolderTeacher, folder_corpus
from parlai_pmem.trainer import Trainer


class _QuietOpt(Opt):
    def log(self, header: str = "Opt") -> None:
        """Most of the 150 lines are options that don't apply."""
        if self.get("verbose"):
            super().log(header)


class DialogAgent(TorchAgent):
    """In a batch, clones observe and the parent acts. An observation's `agent` is its clone."""

    opt: Opt
    model_type: ClassVar[type[Model]]
    schedule: ClassVar[Schedule]
    # Those of the inherited flags that apply, beside the ones that the config has too.
    inherited_flags: ClassVar[set[str]] = {"gpu", "no_cuda", "interactive_mode", "init_model"}
    # Those of ours that --help shows: for a new model, and for a trained one.
    training_flags: ClassVar[Sequence[str]] = ()
    live_flags: ClassVar[Sequence[str]] = ()

    @classmethod
    def add_cmdline_args(cls, parser: ParlaiParser, partial_opt: Opt | None = None) -> ParlaiParser:
        options.require_model_file(partial_opt or {})
        super().add_cmdline_args(parser, partial_opt)
        options.hide_flags(parser, cls._unused_flags())
        group = parser.add_argument_group(f"-m {cls.model_type.kind}")
        options.add_config_flags(parser, group, cls.model_type.config_type)
        description = (
            "Once scored, train anew on the dialogs that were held out too, "
            f"in a folder of under {REFIT_BELOW:,}."
        )
        options.add_flag(parser, group, "--refit", type="bool", default=True, help=description)
        options.set_loop_defaults(parser, partial_opt or {}, cls.schedule_for(partial_opt or {}))
        is_training = options.is_training(partial_opt or {})
        short_help.shorten(parser, cls.training_flags if is_training else cls.live_flags)
        parser.set_defaults(model=cls.model_type.kind)
        return parser

    @classmethod
    def schedule_for(cls, opt: Mapping[str, Any]) -> Schedule:
        return cls.schedule

    @classmethod
    def _unused_flags(cls) -> set[str]:
        inherited = ParlaiParser(False, False)
        super().add_cmdline_args(inherited, None)
        ours = {field.name for field in fields(cls.model_type.config_type)} | cls.inherited_flags
        return {action.dest for action in inherited._actions} - ours - {"help"}

    def __init__(self, opt: Opt, shared: dict[str, Any] | None = None) -> None:
        self.parent: Any = shared["parent"] if shared else self
        self.opt = self.parent.opt if shared else _QuietOpt(opt)
        self.id = self.model_type.kind
        self.observation: Message | None = None
        self.claim: FileLock | None = None
        try:
            if not shared:
                self._set_up()
        except BaseException:
            resuming.release(self.claim)
            raise
        self.core: Any = self.parent.core  # the Ranker or the Tagger
        self.model = self.core.network
        self.reset()

    def share(self) -> dict[str, Any]:
        return {"class": type(self), "opt": {}, "parent": self.parent}

    @exit_on_bad_input()
    def _set_up(self) -> None:
        opt = self.opt
        interrupts.end_at_once()  # the training loop has just reset Ctrl-C
        self._check_tasks()
        for name in sorted(self._unused_flags().intersection(opt.get("override", ()))):
            logging.warning(f"{flag(name)} doesn't apply to -m {self.id}, and is ignored")
        for name in ("dynamic_batching", "eval_dynamic_batching", "num_workers"):
            if opt.get(name) and opt[name] != "off":
                raise InputError(f"-m {self.id} batches for itself: leave out {flag(name)}")
        self.device = chosen("cpu" if opt.get("no_cuda") else None, max(opt.get("gpu", 0), 0))
        self.use_cuda = self.device.type == "cuda"
        if options.is_training(opt) and opt.get("model_file") and not parallel.rank():
            self.claim = resuming.claim(opt["model_file"])
        torch.set_flush_denormal(True)  # attention makes many, and CPUs are slow on them
        self.trainer: Trainer | None = None
        self.unfinished: list[Dialog] = []
        self.losses: list[torch.Tensor] = []
        self.progress: tqdm[Any] | None = None
        self.corpus: Corpus | None = None  # when training
        self.fingerprint: int | None = None
        self.best_score: float | None = None
        self.score: float | None = None  # of the present weights, if they have been validated
        self.best_loss = 0.0
        self.earlier_updates: int | None = 0  # of the runs that this one resumes
        self.is_worse = self.is_solved = self.has_evaluated = self.has_validated = False
        with one_thread():
            self.core = self.build_model().to(self.device)
        if self.core.config.refitted_on is not None:
            self._check_held_out()
        if is_parlai_command():
            gc.freeze()  # or each full collection would walk all of torch and of the corpus
            atexit.register(gc.unfreeze)  # or extension modules report leaks
            if self.core.is_small:
                use_one_thread()

    def _tasks(self) -> list[str]:
        tasks = ",".join(filter(None, map(self.opt.get, ("task", "evaltask"))))
        return ids_to_tasks(tasks).split(",") if tasks else []

    def _check_held_out(self) -> None:
        """For a refitted model, which mustn't be scored on what it has learnt without a word."""
        opt, path = self.opt, self.loaded_from
        if not any(issubclass(load_teacher_module(t), FolderTeacher) for t in self._tasks()):
            return
        corpus, is_training = folder_corpus(opt), options.is_training(opt)
        split = DatatypeHelper.fold(opt["datatype"])
        if not (corpus.held_out if is_training else corpus.is_held_out(split)):
            return
        held_out = f"the dialogs held out of {opt['dialogs']}"
        if corpus.held_out_fingerprint() != self.core.config.refitted_on:
            logging.warning(
                f"{path} has learnt from a folder's whole train file. "
                f"If {held_out} were in it, these scores are too high."
            )
        elif is_training:
            raise InputError(
                f"{path}: has learnt from {held_out}, so they can't score more training; use "
                f"{resuming.validated_model(str(path))} if you have it, or train a new model "
                "under another -mf"
            )
        else:
            logging.warning(
                f"{path} has learnt from {held_out} for {split}, so these scores are too high. "
                "For scores on unseen dialogs, see those that train_model reported, or give the "
                f"folder a {split}.jsonl of new dialogs."
            )

    def _check_tasks(self) -> None:
        for task in self._tasks():
            teacher = load_teacher_module(task)
            if issubclass(teacher, CorpusTeacher) and teacher.suited_agent() != self.id:
                raise InputError(
                    f"-t {task}: is a task for -m {teacher.suited_agent()}, not for -m {self.id}"
                )

    def build_model(self) -> Model:
        opt = self.opt
        opt["init_model"] = build_data.modelzoo_path(opt.get("datapath"), opt.get("init_model"))
        self.loaded_from = path = resuming.stored_model(opt)
        if options.is_training(opt) or not path:
            seed_everything(opt.get("seed") or 0)  # ParlAI seeds only after the model is built
            self.corpus = corpus = self.training_corpus()
            self.fingerprint = corpus.fingerprint()
        if path and options.is_training(opt) and opt.get("model_file"):
            self.loaded_from = path = self._unless_outdated(path)
        source = path
        if path and options.is_training(opt):
            self.earlier_updates = None
            if path in resuming.own_models(opt.get("model_file") or ""):
                source = resuming.to_train_on(path, self._training())
                self.earlier_updates = resuming.training_of(path, self._training()).updates
        model = self.model_type.load(source, device="cpu") if source else None
        if model and path:
            resuming.apply_overrides(model, opt.get("override", {}), path)
        if options.is_training(opt) and (target := opt.get("model_file")):
            resuming.prepare_to_write(target, self.id, path)
            self.best_score = resuming.resume(target, path, self._training())
            # A run that validates replaces a validated model only by a better one.
            self.is_worse = self.best_score is not None and options.validates(opt)
        if model and self.corpus:
            model.prepare_to_learn(self.corpus)
        if model:
            return model
        config_type = self.model_type.config_type
        given = {f.name: opt[f.name] for f in options_of(config_type) if f.name in opt}
        return self.untrained(corpus, config_type(**given))

    def _unless_outdated(self, path: Path) -> Path | None:
        """The model to start from."""
        target, start, now = self.opt["model_file"], self.opt.get("init_model"), self._training()
        own = resuming.own_models(target)
        if path not in own or not resuming.is_of_other_data(path, now):
            return path
        model_file.read(path, self.id)  # another agent's, or a broken one, is never replaced
        parallel.agree_on(0, "MAX", self.device)  # so that each process has seen it
        if not parallel.rank():
            resuming.set_aside(target, now)
        return Path(start) if start and Path(start) not in own else None

    def untrained(self, corpus: Corpus, config: Any) -> Model:
        return self.model_type.untrained(corpus, config, self.device)

    def _training(self) -> resuming.Training:
        updates, metric = self.earlier_updates, self.opt.get("validation_metric")
        if updates is not None and self.trainer:
            updates += self.trainer.updates
        return resuming.Training(self.fingerprint, metric, self.score, updates)

    def training_corpus(self) -> Corpus:
        """The agent is built before the teacher, so it reads the data itself."""
        if self.opt.get("task") in (None, "interactive"):
            raise InputError(f"-m {self.id}: needs a trained model (-mf), or a task to learn (-t)")
        tasks = ids_to_tasks(self.opt["task"]).split(",")
        return Corpus.joined([self.corpus_of(Opt({**self.opt, "task": task})) for task in tasks])

    def corpus_of(self, opt: Opt) -> Corpus:
        teacher = load_teacher_module(opt["task"])
        if not issubclass(teacher, CorpusTeacher):
            raise InputError(f"-t {opt['task']}: has nothing that -m {self.id} can learn from")
        corpus: Corpus = teacher.corpus(opt)
        return corpus

    def observe(self, observation: Message) -> Message:
        self.observation = Message(observation, agent=self)
        return self.observation

    def self_observe(self, reply: Message) -> None:
        """Our teachers' next message has the whole dialog so far."""

    def act(self) -> Message:
        reply: Message = self.batch_act([self.observation])[0]
        self.self_observe(reply)
        return reply

    def batch_act(self, observations: Sequence[Message]) -> list[Message]:
        with one_thread(self.core.is_small):
            return self._replies_to(observations)

    def _replies_to(self, observations: Sequence[Message]) -> list[Message]:
        replies = [Message(id=self.id, episode_done=False) for _ in observations]
        if lessons := [each for each in observations if "labels" in each]:
            self.parent.train_step(lessons)
            return replies
        self.parent.has_evaluated = True
        if asked := [at for at, each in enumerate(observations) if "batch_padding" not in each]:
            self.parent.catch_up()
            with torch.inference_mode():
                answers = self.parent.eval_step([observations[at] for at in asked])
            for at, answer in zip(asked, answers, strict=True):
                replies[at].update(answer)
        return replies

    @abstractmethod
    def eval_step(self, observations: Sequence[Message]) -> Sequence[dict[str, Any]]:
        """The fields of the reply to each observation."""

    def train_step(self, observations: Sequence[Message]) -> None:
        """A dialog is learnt when it ends: one pass over it serves all of its turns."""
        if self.is_solved:
            raise StopTrainException("nearly all of the validation turns are right")
        if not self.trainer:
            self.trainer = Trainer(self.core)
            if not self.opt.get("model_file"):
                logging.warning("Without -mf FILE, the trained model isn't kept")
            if self.loaded_from:
                logging.warning(f"Resuming from {self.loaded_from}; it isn't trained afresh")
        self.score = None
        self.unfinished = [each["dialog"] for each in observations if not each["episode_done"]]
        self.losses += self.trainer.learn(o["dialog"] for o in observations if o["episode_done"])
        if self.progress is None:
            self.progress = self._progress_bar(len(observations))
        self.progress.update(len(observations))

    def catch_up(self, *, finishing: bool = False) -> None:
        """Learn from unfinished dialogs too, at the end, or if none has been learnt at all."""
        is_alone = parallel.processes() == 1  # the others would have to be here too
        if self.trainer and (finishing or (is_alone and not self.trainer.updates)):
            self.trainer.learn(self.unfinished, flush=True)
            self.unfinished = []

    def shutdown(self) -> None:
        if self.parent is self:
            self._close_progress_bar()
            self.catch_up(finishing=True)
        # A training ends with a reloaded agent, whose final reports have been written by now.
        parent = self.parent
        if options.is_training(self.opt) and parent.has_evaluated and not parent.trainer:
            parent.has_evaluated = False  # each of its clones and worlds comes here
            with one_thread(parent.core.is_small):
                parent._refit()
            resuming.release(parent.claim)

    @exit_on_bad_input()
    def _refit(self) -> None:
        """`core` stays the validated model, and so does the file until the new one is whole."""
        target, corpus = self.opt.get("model_file"), self.corpus
        if not (self.opt.get("refit") and target and corpus and corpus.is_worth_refitting):
            return
        stored = resuming.training_of(Path(target), self._training())
        if stored.is_refit:  # a resumed run found nothing better
            return
        if stored.updates is None:
            logging.warning(
                f"{target} doesn't learn from the {len(corpus.held_out):,} held-out dialogs: "
                "only a model that was trained from scratch is refitted"
            )
            return
        validated = self.model_type.load(target, device="cpu")  # with none of this run's options
        seed = self.opt.get("seed") or 0
        model = refit(
            validated, corpus, self.untrained, stored.updates, seed, plan_done=stored.plan_done
        )
        if not parallel.rank():
            resuming.keep_validated(target)
            self._write(model, target, stored._replace(is_refit=True))
            logging.info(
                f"{target} has now learnt from all dialogs. The scores above are those of "
                f"{resuming.validated_model(target)}, which never saw the held-out ones."
            )

    @exit_on_bad_input()
    def receive_metrics(self, report: dict[str, Any]) -> None:
        self.score = score = scoring.score_in(report, self.opt)
        if not self.has_validated:  # the stored score may be of other validation data
            self.has_validated, self.best_score = True, self._stored_score()
        loss = float(report.get("loss", 0)) if self.schedule.loss_breaks_ties else 0
        wins_tie = score == self.best_score and loss < self.best_loss
        self.is_worse = self.best_score is not None and not (
            wins_tie or scoring.beats(score, self.best_score, self.opt)
        )
        if not self.is_worse:
            self.best_score, self.best_loss = score, loss
        is_rehearsed = bool(self.corpus and self.corpus.is_rehearsed)
        self.is_solved = options.is_solved(self.opt, report, self.schedule, is_rehearsed)
        if wins_tie:  # ParlAI saves only a higher score
            self.save()

    @exit_on_bad_input()
    def save(self, path: str | None = None) -> None:
        path = path or self.opt.get("model_file")
        is_target = options.is_training(self.opt) and path == self.opt.get("model_file")
        # If a resumed run never beats the stored model, ParlAI still saves its last weights.
        if not path or parallel.rank() or (is_target and self.is_worse):
            return
        self.catch_up()
        if self.corpus:
            self.core.calibrate(self.corpus)
        if not (is_target and self.score is None and self._loses_to_stored(path)):
            self._write(self.core, path, self._training())

    def _stored_score(self) -> float | None:
        """Of the model that this run would replace, if there is one."""
        if not (target := self.opt.get("model_file")) or not Path(target).exists():
            return None
        if resuming.is_of_other_data(Path(target), self._training()):  # it has been set aside
            return None
        path = resuming.to_train_on(Path(target), self._training())
        return scoring.validation_score(type(self), path, self.opt)

    def _loses_to_stored(self, target: str) -> bool:
        """For weights that the training loop hasn't validated."""
        if (stored := self._stored_score()) is None:
            return False
        self.core.save(last := resuming.last_model(target), agent=self._subclass)
        own = scoring.validation_score(type(self), last, self.opt)
        if loses := own != stored and not scoring.beats(own, stored, self.opt):
            resuming.remove_checkpoint(self.opt)
            logging.warning(
                f"{target} stays as it was: its {self.opt['validation_metric']} is {stored:.4g}, "
                f"and that of this run's model is {own:.4g}. That one is in {last}."
            )
        return loses

    @property
    def _subclass(self) -> str | None:
        module, name = type(self).__module__, type(self).__qualname__
        return None if module.startswith(f"{__package__}.") else f"{module}:{name}"

    def _write(self, model: Model, path: str, training: resuming.Training) -> None:
        resuming.save(model, path, self.opt, training, self._subclass)

    def report(self) -> dict[str, Metric]:
        parent = self.parent
        parent._close_progress_bar()
        if not parent.losses:
            return {}
        return {
            "loss": GlobalAverageMetric(float(torch.stack(parent.losses).mean())),
            "total_train_updates": GlobalFixedMetric(parent.trainer.updates),
        }

    def reset(self) -> None:
        self.observation = None
        self.reset_metrics()

    def reset_metrics(self) -> None:
        self.parent.losses = []

    def _progress_bar(self, batchsize: int) -> "tqdm[Any]":
        """It runs up to the next report, and shows only on a terminal."""
        steps = [self.opt.get(name, -1) for name in ("log_every_n_steps", "max_train_steps")]
        total = batchsize * min((each for each in steps if each > 0), default=0)
        return tqdm(
            desc="To the next report",
            total=total or None,
            unit=" turns",
            leave=False,
            disable=True if parallel.rank() else None,
        )

    def _close_progress_bar(self) -> None:
        if self.progress is not None:
            self.progress.close()
            self.progress = None
