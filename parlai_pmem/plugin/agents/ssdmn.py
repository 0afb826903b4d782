"""`-m ssdmn`: the slot tagger as a ParlAI agent."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from parlai.core.exceptions import StopTrainException
from parlai.core.message import Message
from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser

from parlai_pmem import parallel
from parlai_pmem.config import Schedule, flag
from parlai_pmem.dialogs.corpus import Corpus
from parlai_pmem.dialogs.events import Say, Turn, UserTurn
from parlai_pmem.dialogs.readers.folder import read_folder
from parlai_pmem.dialogs.readers.records import parse_text
from parlai_pmem.errors import InputError
from parlai_pmem.plugin import options
from parlai_pmem.plugin.agents import resuming
from parlai_pmem.plugin.agents.agent import DialogAgent
from parlai_pmem.plugin.exits import exit_on_bad_input
from parlai_pmem.plugin.teachers.slot_metrics import METRICS
from parlai_pmem.tagging.markup import SYSTEM_PREFIX, mark_up, read_system_turn
from parlai_pmem.tagging.plan import PLANNED_EPOCHS, Plan
from parlai_pmem.tagging.tagger import Conversation, TaggedSpan, Tagger, user_turns
from parlai_pmem.tagging.vocabulary import signal

# Few validations, far apart: a small validation set would often favour an early, weaker model.
# Nor can it tell when to stop, so without a patience or a limit, training follows a plan.
# Its rounds are shorter, as its step size falls.
SCHEDULE = Schedule(metric="slot_f1", steps=1000, patience=0, planned_steps=700)
ENCODER_STEPS = 150


class SsdmnAgent(DialogAgent):
    model_type = Tagger
    schedule = SCHEDULE
    training_flags = ("min_dialogs", "encoder", "word_vectors", "learningrate", "hidden_size")
    core: Tagger
    conversation: Conversation
    turns_taken: int
    plan: Plan | None = None
    is_over = False  # only once the plan's last weights have been validated

    @classmethod
    def add_cmdline_args(cls, parser: ParlaiParser, partial_opt: Opt | None = None) -> ParlaiParser:
        super().add_cmdline_args(parser, partial_opt)
        group = parser.add_argument_group("Pre-training -m ssdmn")
        description = "More corpora for CCA: tasks or folders of dialogs, separated by commas."
        options.add_flag(parser, group, "--cca-corpora", help=description)
        return parser

    @classmethod
    def schedule_for(cls, opt: Mapping[str, Any]) -> Schedule:
        """An encoder needs far fewer turns to learn from, and each costs ten times as much."""
        has_encoder = opt.get("encoder") not in (None, "", "none")
        return cls.schedule._replace(planned_steps=ENCODER_STEPS) if has_encoder else cls.schedule

    def __init__(self, opt: Opt, shared: dict[str, Any] | None = None) -> None:
        super().__init__(opt, shared)
        if not shared and opt.get("interactive_mode"):
            slots = self.core.vocabulary.slots
            print(f"The model tags these slots: {', '.join(slots)}")
            print(f"To play the system, type a line such as: {SYSTEM_PREFIX} request({slots[0]})")

    def build_model(self) -> Tagger:
        tagger, opt = super().build_model(), self.opt
        assert isinstance(tagger, Tagger)
        if self.corpus is None:  # a stored model, which only tags
            return tagger
        if options.is_training(opt):
            if not opt["validation_metric"].rpartition("/")[2].startswith(METRICS):
                name, value = flag("validation_metric"), opt["validation_metric"]
                raise InputError(f"{name} {value}: must be one of {', '.join(METRICS)}")
            if not opt["validation_patience"] and not options.is_limited(opt):
                one_round = self.schedule_for(opt).planned_steps * self.schedule.batchsize
                rounds = math.ceil(PLANNED_EPOCHS * user_turns(self.corpus) / one_round)
                self.plan = Plan(rounds * one_round)
        return tagger

    def untrained(self, corpus: Corpus, config: Any) -> Tagger:
        tagger = super().untrained(corpus, config)
        assert isinstance(tagger, Tagger)
        if names := self.opt.get("cca_corpora"):
            if not tagger.uses_cca:
                raise InputError("--cca-corpora: needs --cca true and a system memory of slots")
            others = map(self._named_corpus, names.split(","))
            tagger.pretrain_projection([corpus, *others])
        return tagger

    def _training(self) -> resuming.Training:
        done = self.plan.turns_done / self.plan.turns if self.plan else 0
        return super()._training()._replace(plan_done=done)

    def train_step(self, observations: Sequence[Message]) -> None:
        if self.plan and self.is_over:
            raise StopTrainException(f"the planned {self.plan.turns:,} turns; -vp 3 trains longer")
        super().train_step(observations)
        if self.plan and self.trainer:
            self.plan.turns_done += len(observations) * parallel.processes()
            self.trainer.scale_step_size(self.plan.step_size)

    def receive_metrics(self, report: dict[str, Any]) -> None:
        super().receive_metrics(report)
        self.is_over = bool(self.plan and self.plan.is_done)

    def self_observe(self, reply: Message) -> None:
        observation = self.observation
        if observation and observation.get("episode_done") and "labels" not in observation:
            self._end_episode()

    def reset(self) -> None:
        super().reset()
        self._end_episode()

    @exit_on_bad_input()
    def eval_step(self, observations: Sequence[Message]) -> list[dict[str, Any]]:
        new_turns = [each["agent"].new_turns(each) for each in observations]
        conversations = [each["agent"].conversation for each in observations]
        tagged = self.core.advance(conversations, new_turns)
        return [
            _reply(turns[-1].text, spans[-1]) if spans else {"text": self._acknowledge(turns)}
            for turns, spans in zip(new_turns, tagged, strict=True)
        ]

    def new_turns(self, observation: Message) -> Sequence[Turn]:
        """The turns that this clone's conversation hasn't had."""
        if "dialog" in observation:
            turns = observation["dialog"].turns[self.turns_taken :]
            self.turns_taken += len(turns)
            return list(turns)
        if observation.get("text") is None:  # the end of the input
            return []
        lines = parse_text(observation["text"]).split("\n")
        turns = []
        while lines and (turn := read_system_turn(lines[0])):
            turns.append(turn)
            del lines[0]
        return [*turns, UserTurn("\n".join(lines))] if lines else turns

    def _acknowledge(self, system_turns: Sequence[Turn]) -> str:
        known = self.core.vocabulary.signal_ids
        acts = (turn.acts for turn in system_turns if isinstance(turn, Say))
        targeted = [slot for each in acts for slots in each.values() for slot in slots]
        if unseen := [slot for slot in targeted if signal(slot=slot) not in known]:
            return f"(in training, the system never targeted {', '.join(unseen)})"
        return "(now answer as the user)" if system_turns else ""

    def _end_episode(self) -> None:
        self.conversation, self.turns_taken = self.core.start(), 0

    def _named_corpus(self, name: str) -> Corpus:
        if Path(name).expanduser().is_dir():
            return read_folder(name)
        if not name.startswith("slot_tagging:"):
            raise InputError(f"--cca-corpora {name}: is neither a folder nor a slot_tagging task")
        return self.corpus_of(Opt({**self.opt, "task": name}))


def _reply(text: str, spans: Sequence[TaggedSpan]) -> dict[str, Any]:
    return {
        "text": mark_up(text, (each.span for each in spans)),
        "spans": [each._asdict() for each in spans],
    }
