"""`-m pmem`: Personalized MemN2N as a ParlAI agent."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from parlai.core.loader import load_teacher_module
from parlai.core.message import Message
from parlai.core.metrics import Metric
from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser
from parlai.core.torch_ranker_agent import TorchRankerAgent
from parlai.utils import logging

from parlai_pmem.assistant.assistant import Assistant
from parlai_pmem.assistant.conversation import Conversation
from parlai_pmem.assistant.doubts import how_known
from parlai_pmem.assistant.ranker import Ranker
from parlai_pmem.assistant.reading import Reading, read_on
from parlai_pmem.assistant.training import SCHEDULE
from parlai_pmem.dialogs.corpus import Corpus
from parlai_pmem.dialogs.events import Say
from parlai_pmem.dialogs.readers.folder import read_candidates
from parlai_pmem.dialogs.readers.kb_csv import read_kb
from parlai_pmem.errors import InputError
from parlai_pmem.plugin import options
from parlai_pmem.plugin.agents import profile_prompt
from parlai_pmem.plugin.agents.agent import DialogAgent
from parlai_pmem.plugin.exits import exit_on_bad_input
from parlai_pmem.plugin.teachers.response_metrics import HITS, Accuracies
from parlai_pmem.plugin.teachers.stock_teachers import StockReader, labels_of, stock_corpus
from parlai_pmem.plugin.teachers.teacher import CorpusTeacher, folder_corpus
from parlai_pmem.ranking.ranking import Choice, Label, Ranking, Reply, reply_from
from parlai_pmem.tagging.tagger import Tagger
from parlai_pmem.tools.running import load_functions


class PmemAgent(DialogAgent, TorchRankerAgent):
    model_type = Ranker
    schedule = SCHEDULE
    inherited_flags = DialogAgent.inherited_flags | {
        "eval_candidates",
        "fixed_candidates_path",
        "rank_candidates",
    }
    training_flags = (
        *("kb", "min_dialogs", "encoder", "fallback", "no_match", "learningrate", "embedding_size"),
        *("hops", "grounding", "profile_embedding", "global_memory", "preference"),
    )
    live_flags = ("user_profile", "tools", "tagger", "kb", "caution", "fallback", "no_match")
    core: Ranker
    reading: Reading | None
    conversation: Conversation | None

    @classmethod
    def add_cmdline_args(cls, parser: ParlaiParser, partial_opt: Opt | None = None) -> ParlaiParser:
        super().add_cmdline_args(parser, partial_opt)
        group = parser.add_argument_group("Using a trained -m pmem")
        flags = {
            "--user-profile": "Who is talking in `interactive`, as age=young,diet=veg.",
            "--tools": "A Python file with a function for each tool, for `interactive`.",
            "--tagger": "A trained -m ssdmn, which finds values for the ranker in `interactive`.",
            "--kb": "A CSV file that takes the place of the knowledge base.",
        }
        for name, description in flags.items():
            options.add_flag(parser, group, name, help=description)
        return parser

    def __init__(self, opt: Opt, shared: dict[str, Any] | None = None) -> None:
        # At -bs 1, validation interrupts the agent that is halfway through a training dialog.
        self.readers: dict[bool, StockReader] = {}
        super().__init__(opt, shared)
        if not shared and opt.get("interactive_mode"):
            self.assistant = self._build_assistant()
            self.profile = self._choose_profile()

    def build_model(self) -> Ranker:
        ranker, opt = super().build_model(), self.opt
        assert isinstance(ranker, Ranker)
        if not self.loaded_from or options.is_training(opt):
            return ranker
        if opt.get("fixed_candidates_path"):
            raise InputError(
                "--fixed-candidates-path: a model keeps the candidates of its training"
            )
        if opt.get("kb"):
            ranker.swap_kb(Path(opt["kb"]))
        elif opt.get("dialogs") and ranker.follow_kb(kb := folder_corpus(opt).kb):
            logging.info(f"Using {kb.place}, which differs from the model's knowledge base")
        return ranker

    def training_corpus(self) -> Corpus:
        corpus = super().training_corpus()
        kb, listed = self.opt.get("kb"), self.opt.get("fixed_candidates_path")
        lines = read_candidates(Path(listed), corpus.dialogs("train")) if listed else None
        items = read_kb(Path(kb), name_column=corpus.kb.columns[0]) if kb else corpus.kb
        return replace(
            corpus, read=corpus.dialogs, items=items, candidates=lines or corpus.candidates
        )

    def corpus_of(self, opt: Opt) -> Corpus:
        is_ours = issubclass(load_teacher_module(opt["task"]), CorpusTeacher)
        return super().corpus_of(opt) if is_ours else stock_corpus(opt)

    def observe(self, observation: Message) -> Message:
        observation = super().observe(observation)
        if "dialog" not in observation and "batch_padding" not in observation:
            self._read_stock(observation)
        return observation

    def self_observe(self, reply: Message) -> None:
        observation = self.observation
        if observation is None or "labels" in observation:
            return
        if observation.get("episode_done"):
            self._end_episode()
        elif reader := self.readers.get(False):
            reader.answer((labels_of(observation) or [reply["text"]])[0])

    def eval_step(self, observations: Sequence[Message]) -> list[dict[str, Any]]:
        if self.opt.get("interactive_mode"):
            return [{"text": each["agent"].converse(each.get("text"))} for each in observations]
        answers: list[dict[str, Any]] = [{} for _ in observations]
        # A batch may mix turns that have candidates of their own with turns that don't.
        for has_own in (False, True):
            chosen = [at for at, each in enumerate(observations) if ("own" in each) == has_own]
            batch = [observations[at] for at in chosen]
            for at, answer in zip(chosen, self._answer(batch) if batch else (), strict=True):
                answers[at] = answer
        return answers

    def score_candidates(self, batch: Sequence[Message], *_: Any, **__: Any) -> Ranking:
        """Each clone's reading is first brought up to date."""
        readings, new_turns = [], []
        for each in batch:
            clone, dialog = each["agent"], each["dialog"]
            clone.reading = reading = clone.reading or self.core.reading(dialog)
            readings.append(reading)
            new_turns.append(dialog.turns[reading.transcript.turns :])
        read_on(readings, new_turns)
        own = [each["own"] for each in batch if "own" in each]
        return self.core.policy.rank([each.transcript for each in readings], own)

    @exit_on_bad_input()
    def converse(self, text: str | None) -> str:
        if text is None:  # the end of the input
            return ""
        self.conversation = self.conversation or self.parent.assistant.start(self.parent.profile)
        return "\n".join(reply.label for reply in self.conversation.send(text).replies)

    def report(self) -> dict[str, Metric]:
        return {**super().report(), **self.parent.tally.report()}

    def reset(self) -> None:
        super().reset()
        self._end_episode()

    def reset_metrics(self) -> None:
        super().reset_metrics()
        self.parent.tally = Accuracies(self.core.domain.kb, "exact_accuracy")

    def _answer(self, batch: Sequence[Message]) -> list[dict[str, Any]]:
        ranking = self.score_candidates(batch)
        lists_candidates = self.opt.get("rank_candidates")
        choices = ranking.choices(max(HITS) if lists_candidates else 1)
        replies = list(map(reply_from, choices, ranking.states))
        answers: list[dict[str, Any]] = [{"text": reply.label} for reply in replies]
        for answer, reply, own in zip(answers, replies, choices, strict=True):
            if lists_candidates:
                answer["text_candidates"] = [each.label for each in (reply, *reply.alternatives)]
            if reply.call:
                answer["call"] = {"name": reply.call.name, "arguments": reply.call.arguments}
            elif own and self.core.domain.tools:
                approved = self.core.domain.reply_of(
                    self.core.domain.number(own[0].action.template)
                )
                answer["acts"] = sorted(approved.acts) if approved else []
        for answer, each in zip(answers, batch, strict=True):
            if "may_decline" in each and (transcript := each["agent"].reading.transcript).heard:
                answer["declined"] = not how_known(transcript.heard, transcript.state, self.core)
        self._measure(ranking, batch, choices, replies)
        return answers

    def _measure(
        self,
        ranking: Ranking,
        batch: Sequence[Message],
        choices: Sequence[Sequence[Choice]],
        replies: Sequence[Reply],
    ) -> None:
        """The labels are first looked at here, after the replies have been chosen."""
        reader = self.core.policy.featurizer.reader
        labels: list[Label | None] = []
        for observation, reply, state in zip(batch, replies, ranking.states, strict=True):
            if not (given := observation.get("eval_labels")) or "out_of_scope" in observation:
                labels.append(None)
                continue
            text = reply.label if reply.label in given else given[0]
            labels.append((text, reader.system_turn(observation.get("answer") or Say(text), state)))
            if "is_stock" in observation:  # our teachers count for themselves
                is_last = bool(observation.get("episode_done"))
                self.tally.add_turn(id(observation["agent"]), text, text == reply.label, is_last)
        right, ranks, losses = ranking.judge(labels, choices)
        self.tally.add(SCHEDULE.metric, sum(right), len(right))
        self.tally.add_ranks(ranks)
        self.tally.add("loss", sum(losses), len(losses))

    def _read_stock(self, observation: Message) -> None:
        if self.opt.get("interactive_mode"):
            return
        # A stock training episode can end with a message that has no label.
        is_lesson = "labels" in observation or (
            True in self.readers and "eval_labels" not in observation
        )
        reader = self.readers.get(is_lesson) or StockReader(observation.get("id") or "")
        self.readers[is_lesson] = reader
        reader.hear(observation)
        if is_lesson:
            if labels := observation.setdefault("labels", ()):
                reader.answer(labels[0])
            if observation.setdefault("episode_done", False):
                del self.readers[True]
        elif reader.candidates and self.opt.get("eval_candidates") != "fixed":
            observation["own"] = reader.candidates
        observation.update(dialog=reader.builder.dialog(), is_stock=True)

    def _end_episode(self) -> None:
        self.readers.pop(False, None)
        self.reading = self.conversation = None

    @exit_on_bad_input()
    def _build_assistant(self) -> Assistant:
        path, file = self.opt.get("tagger"), self.opt.get("tools")
        tagger = Tagger.load(path, device=self.core.device) if path else None
        assistant = Assistant(self.core, tagger, tools=load_functions(file) if file else None)
        assistant.backend.check()
        return assistant

    @exit_on_bad_input()
    def _choose_profile(self) -> dict[str, str]:
        known, given = self.core.attributes, self.opt.get("user_profile")
        at_terminal = "single_turn" in self.opt  # an option of ParlAI's human agent
        if at_terminal:
            profile_prompt.list_attributes(known)
        try:
            asks = given is None and at_terminal
            profile = profile_prompt.ask(known) if asks else profile_prompt.parse_flag(given or "")
            profile = dict(self.core.opening(profile).profile)
        except InputError as error:
            raise InputError(f"--user-profile: {error}") from None
        profile_prompt.point_out_unseen(profile, known)
        return profile
