"""The approved set: each reply under a name, with its wordings and where they are true."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from parlai_pmem.dialogs.events import Acts
from parlai_pmem.replies.templates import Template

# Each fact must have one of its values. `DialogState.fact` says what the facts are.
Condition = Mapping[str, Sequence[str]]

# Facts, beside a tool's outcome under its name, `tool.field`, `item.column` and `profile.name`.
AFTER, OUTCOME, COUNTED, LEFT, WHICH_ITEM = "after", "outcome", "count", "left", "item"
DECLINED = "declined"  # the tool that the user was just asked about, and gave no yes to
NONE, ONE, SEVERAL = AMOUNTS = ("none", "one", "several")
FOCUSED = "in focus"

# The acts that the draft gives to turns without any, and the label of those that it leaves out.
OFFER, INFORM, REQUEST, UNSAID = "offer", "inform", "request", "?"

NO_MATCH_TEXT = "Sorry, I found nothing that matches."

# What the live loop says of its own accord.
REPAIRS = {
    "confirm": "Just to be sure: {action}, with {arguments}. Shall I go ahead?",
    "confirm_plain": "Just to be sure: {action}. Shall I go ahead?",
    "ask": "Could you tell me the {slot}?",
    "one_value": "Sorry, I can take only one value for the {slot}. Which should it be?",
    "no_value": "Sorry, I don't have that information.",
    "no_more": "Sorry, I have nothing else that matches.",
    "lacks": "Sorry, I can't do that without the {slot}.",
    "done": "That is done.",
    "already_done": "I have already done that.",
    "another": "What I have already done still stands, so this would be a second one.",
    "declined": "All right, I won't do that.",
    "tool_failed": "Sorry, something went wrong, and I couldn't do that.",
    "tool_unsure": "Sorry, something went wrong, and I can't tell whether that went through. "
    "Please check before you try again.",
    "dry_run": "This is only a preview, so I'll stop here.",
    "confirm_yes": "Just to be sure: is that a yes?",
    "noted": "All right, {values}.",
    "what_change": "What would you like to change, and to what?",
    "which": 'Do you mean "{first}" or "{second}"?',
    "one_question": "Could you ask me one thing at a time?",
    "anything_else": "All right. What else can I do for you?",
    "doubt": "Take your time.",
    "never_mind": "All right, let's leave that. What else can I do for you?",
    "start_over": "All right, let's start again. What can I do for you?",
    "still_stands": "What I have already done still stands.",
    "help": "Tell me what you need, in your own words.",
    "help_actions": "I can do these things: {actions}.",
    "help_questions": "You can ask me things like: {questions}",
    "help_values": "For the {slot}, I know {values}.",
    "person": "I'm an automated assistant, so this needs a person.",
    "hello": "Hello! What can I do for you?",
    "thanks": "You're welcome.",
    "goodbye": "Goodbye!",
}


class Wording(NamedTuple):
    template: Template
    condition: Condition = {}  # noqa: RUF012  # beside its reply's, as the profiles that it is for


@dataclass
class ApprovedReply:
    name: str
    wordings: list[Wording]
    condition: Condition = field(default_factory=dict)
    acts: Acts = field(default_factory=dict)
    confirms: Sequence[str] = ()  # the tools that a yes to it consents to
    commits: bool | None = None  # it needs a yes itself; None leaves that to the logs
    asks: Sequence[str] = ()  # the slots that users answer it with
    asked_as: Sequence[str] = ()  # the builder's examples of what it answers
    # The logged turns that teach it: delexicalized texts; for free wording, their acts or one text.
    logged_as: list[str] = field(default_factory=list)
    is_free: bool = False  # the logs word it anew each time, so only its move and item can be right
    uses: int = 0

    @property
    def move(self) -> str:
        """Replies that do the same to other slots share one, as do the wordings of one reply."""
        return " ".join(sorted(self.acts)) if self.is_free else self.name

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> "ApprovedReply":
        wordings = [Wording(Template.from_json(each), when) for each, when in record["wordings"]]
        acts = {act: tuple(slots) for act, slots in record["acts"].items()}
        return cls(**{**record, "wordings": wordings, "acts": acts})


def signature(acts: Acts) -> str:
    """As `inform(phone) notify_success()`."""
    return " ".join(f"{act}({', '.join(sorted(acts[act]))})" for act in sorted(acts))
