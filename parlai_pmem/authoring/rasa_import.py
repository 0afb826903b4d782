"""Turns a Rasa project into our replies, declared tools, synonyms and dialogs."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import cycle, islice, pairwise
from typing import Any

from parlai_pmem.authoring.rasa_files import RasaProject, Story
from parlai_pmem.dialogs.events import Dialog, Say, Turn, UserTurn

_SLOT = re.compile(r"\{(\w+)\}")
_LEAST_TELLINGS, _MOST_TELLINGS = 10, 200  # of a story
_MOST_CHECKPOINTS = 5  # in a row
_UNSEEN = ("action_listen", "action_session_start", "action_restart")

Step = dict[str, Any]


class Conversion:
    def __init__(self, project: RasaProject) -> None:
        self.project, self.rng = project, random.Random(0)
        self.wordings = {name: self._wordings(name) for name in project.responses}
        self.values: dict[str, list[str]] = defaultdict(list)  # by entity
        for turn in (turn for own in project.examples.values() for turn in own):
            for slot, start, end in turn.spans:
                self.values[slot].append(self._meant(turn.text[start:end]))
        self._next = {intent: cycle(own) for intent, own in project.examples.items() if own}
        self._used: set[str] = set()  # intents and responses
        self.tools = dict(filter(None, map(self._tool, project.forms)))
        self.answers = self._answers()
        self.dialogs = [dialog for story in project.stories for dialog in self._tellings(story)]
        self.dialogs += self._questions()

    def assistant_file(self) -> dict[str, Any]:
        replies: dict[str, Any] = {}
        for name in (each for each in self.wordings if each in self._used):
            own = self.wordings[name]
            replies[_ours(name)] = reply = {"say": own if own[1:] else own[0]}
            asked = [
                t.text for i, r in self.answers.items() if r == name for t in self._examples(i)
            ]
            reply |= {"asked_as": asked} if asked else {}
        for kind, names in (("intent", self.project.examples), ("response", self.wordings)):
            for name in (each for each in names if each not in self._used):
                self.project.leave_out(
                    f"The {kind} {name}: no story or rule that was carried uses it"
                )
        sections = {"replies": replies, "tools": self.tools, "synonyms": self._synonyms()}
        return {name: section for name, section in sections.items() if section}

    def _wordings(self, name: str) -> list[str]:
        variants = self.project.responses[name]
        if others := sorted({key for each in variants for key in each} - {"text"}):
            self.project.leave_out(f"Of the response {name}: {', '.join(others)}")
        plain = [each for each in variants if not each.keys() & {"condition", "channel"}]
        return [each["text"].strip() for each in plain if each.get("text")]

    def _answers(self) -> dict[str, str]:
        """The intents that always get one plain response, whatever has come before."""
        following: dict[str, set[str]] = defaultdict(set)
        opens = set()
        for story in self.project.stories:
            steps = [each for each in story.steps if each.keys() & {"intent", "action"}]
            for at, (step, action) in enumerate(pairwise(steps)):
                is_last = "action" not in [*steps, {}][at + 2]
                if intent := step.get("intent"):
                    following[intent].add(action.get("action", "") * is_last)
                    is_first = step is story.steps[0] and not story.is_conditional
                    opens |= {intent} if is_first else set()
        answers = {i: own.pop() for i, own in following.items() if len(own) == 1 and i in opens}
        answers |= {intent: f"utter_{intent}" for intent in self.project.examples if "/" in intent}
        return {
            intent: name
            for intent, name in answers.items()
            if self._examples(intent) and self.wordings.get(name)
            if "{" not in "".join(self.wordings[name])
        }

    def _questions(self) -> Iterator[Dialog]:
        for intent, name in self.answers.items():
            self._used |= {intent, name}
            yield from (
                Dialog((turn, Say(self.wordings[name][0]))) for turn in self._examples(intent)
            )

    def _tool(self, form: str) -> tuple[str, dict[str, Any]] | None:
        """A form collects a tool's arguments."""
        steps = (pair for story in self.project.stories for pair in pairwise(story.steps))
        intents = [a["intent"] for a, b in steps if "intent" in a and b.get("action") == form]
        settings = self.project.forms[form] or {}
        slots = list(settings.get("required_slots", settings) or ())  # Rasa 2.0 lists them bare
        parameters = {slot: self._parameter(form, slot) for slot in slots}
        asked_as = [self._with_labels(t, slots) for each in intents for t in self._examples(each)]
        if not asked_as or not all(parameters.values()):
            lacking = ", ".join(slot for slot in slots if not parameters[slot]) or "what starts it"
            self.project.leave_out(f"The form {form}: mark some examples of {lacking}")
            return None
        self._used.update(intents)
        self.project.leave_out(f"What follows the form {form}: write a function of that name")
        return form, {"confirm": True, "asked_as": asked_as, "parameters": parameters}

    def _parameter(self, form: str, slot: str) -> dict[str, Any]:
        settings = self.project.slots.get(slot) or {}
        examples = sorted({value for each in self._entities(slot) for value in self.values[each]})
        if settings.get("values"):
            parameter = {"values": settings["values"]}
        elif settings.get("type") == "float" or (examples and all(map(str.isdecimal, examples))):
            parameter = {"type": "number"}
        elif kinds := {"number", "time", "date"}.intersection(self._entities(slot)):
            parameter = {"type": min(kinds)}
        elif examples:
            parameter = {"examples": examples}
        else:
            return {}
        for name in (f"utter_ask_{slot}", f"utter_ask_{form}_{slot}"):
            if self.wordings.get(name) and "{" not in self.wordings[name][0]:
                parameter["ask"] = self.wordings.pop(name)[0]
        return parameter

    def _entities(self, slot: str) -> list[str]:
        mappings = (self.project.slots.get(slot) or {}).get("mappings") or ()
        named = (filter(None, (m.get("entity"), m.get("role"))) for m in mappings)
        return [slot, *filter(None, map("_".join, named))]

    def _with_labels(self, turn: UserTurn, slots: Sequence[str]) -> str:
        text = turn.text
        for entity, start, end in reversed(turn.spans):
            if slot := next((each for each in slots if entity in self._entities(each)), ""):
                text = f"{text[:start]}{{{slot}}}{text[end:]}"
        return text

    def _tellings(self, story: Story) -> Iterator[Dialog]:
        """Enough of them to use each example."""
        steps = story.steps
        if len(steps) == 2 and steps[0].get("intent") in self.answers:
            return
        if story.is_conditional:
            self.project.leave_out(f"The rule {story.name!r}: it has a condition")
            return
        most = max((len(self._examples(each.get("intent", ""))) for each in steps), default=0)
        for _ in range(min(max(most, _LEAST_TELLINGS), _MOST_TELLINGS)):
            turns = list(self._turns(story, self._from_the_start(steps)))
            if any(isinstance(turn, Say) for turn in turns):
                yield Dialog(tuple(turns))

    def _from_the_start(self, steps: list[Step]) -> list[Step]:
        """A story that opens with a checkpoint follows one that ends with it."""
        for _ in range(_MOST_CHECKPOINTS):
            name = steps[0].get("checkpoint") if steps else None
            others = (each.steps for each in self.project.stories if each.steps[1:])
            if not (before := [s for s in others if name and s[-1].get("checkpoint") == name]):
                break
            steps = [*self.rng.choice(before), *steps]
        return steps

    def _turns(self, story: Story, steps: Sequence[Step]) -> Iterator[Turn]:
        known: dict[str, str] = {}
        for step in (self.rng.choice(each["or"]) if "or" in each else each for each in steps):
            intent, action = step.get("intent"), step.get("action")
            if set(_names(step.get("slot_was_set"))) - known.keys():
                self.project.leave_out(f"Of {story.name!r}: the steps after a slot is set by code")
                return
            if "user" in step or intent in self._next:
                turn = (
                    self.project.turn(step["user"].strip()) if "user" in step else self._said(step)
                )
                known |= {slot: self._meant(turn.text[a:b]) for slot, a, b in turn.spans}
                self._used.add(intent or "")
                yield turn
            elif action and (own := self.wordings.get(action)):
                wording = self.rng.choice(own)
                if not known.keys() >= set(_SLOT.findall(wording)):
                    return  # this example lacks the entity
                self._used.add(action)
                yield Say(_filled(wording, known))
            elif (intent or action) and action not in _UNSEEN:
                if action not in self.tools and not any(
                    i.startswith(f"{intent}/") for i in self.answers
                ):
                    self.project.leave_out(
                        f"Of {story.name!r}: the steps from {intent or action} on"
                    )
                return

    def _said(self, step: Step) -> UserTurn:
        """The intent's next example that has the step's entities."""
        wanted = set(_names(step.get("entities")))
        examples = self._next[step["intent"]]
        each_once = islice(examples, len(self._examples(step["intent"])))
        fitting = (turn for turn in each_once if wanted <= {span.slot for span in turn.spans})
        return next(fitting, None) or next(examples)

    def _synonyms(self) -> dict[str, Any]:
        said = {
            span.slot for d in self.dialogs for t in d.turns for span in getattr(t, "spans", ())
        }
        by_slot: dict[str, dict[str, list[str]]] = defaultdict(dict)
        for value, ways in self.project.synonyms.items():
            entities = [each for each, own in self.values.items() if value in own]
            parameters = (name for tool in self.tools.values() for name in tool["parameters"])
            slots = [name for name in parameters if set(self._entities(name)) & set(entities)]
            for slot in (slots := slots or [each for each in entities if each in said]):
                by_slot[slot][value] = list(dict.fromkeys(ways))
            if not slots:
                self.project.leave_out(f"The synonyms of {value!r}: no carried example has it")
        return dict(by_slot)

    def _meant(self, said: str) -> str:
        return next((value for value, ways in self.project.synonyms.items() if said in ways), said)

    def _examples(self, intent: str) -> list[UserTurn]:
        return self.project.examples.get(intent, [])


def _names(entries: Any) -> list[str]:
    """Each is a name, or a name with its value."""
    return [each if isinstance(each, str) else next(iter(each)) for each in entries or ()]


def _filled(wording: str, values: dict[str, str]) -> str:
    return _SLOT.sub(lambda match: values[match[1]], wording)


def _ours(response: str) -> str:
    return response.removeprefix("utter_").replace("/", "_")
