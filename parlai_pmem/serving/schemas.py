"""The bodies of the chat's calls and answers, from which the OpenAPI description is made."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from parlai_pmem.dialogs.events import Speaker
from parlai_pmem.serving.limits import Limits
from parlai_pmem.serving.web import Body


class _View(BaseModel):
    model_config = ConfigDict(from_attributes=True, use_attribute_docstrings=True)


class NewConversation(Body):
    profile: dict[str, Any] | None = Field(
        None, description="One value for any of the attributes.", examples=[{"age": "young"}]
    )
    log: bool = Field(True, description="False keeps a copy of another one out of the log.")
    now: str | None = Field(
        None,
        description="What “tomorrow” counts from. Default: the clock.",
        examples=["2027-03-01"],
    )
    dry_run: bool = Field(False, description="True stops short of each call that commits.")


class Started(_View):
    id: str
    """Whoever has it can read and continue the conversation."""


class Call(_View):
    name: str
    arguments: dict[str, Any]


class Candidate(_View):
    text: str
    """Empty for a call."""
    probability: float
    call: Call | None = None
    """A tool that the server has run, or for a runner-up, would have."""
    name: str = ""
    """Of the reply or the repair, as assistant.yaml has it."""


class Reply(Candidate):
    alternatives: list[Candidate]
    """The runners-up, best first."""


class Span(_View):
    """A value at `text[start:end]`, counted in Unicode code points."""

    slot: str
    start: int
    end: int


class FoundSpan(Span):
    text: str
    probability: float


class Answer(_View):
    replies: list[Reply]
    """All that the system says before the user's next turn. A look-up starts with `api_call`."""
    spans: list[FoundSpan]
    """The values in the user's text."""
    slots: dict[str, str]
    """The latest value of each slot."""
    fell_back: bool
    """The turn wasn't understood, and the dialog goes on without it."""
    needs_person: bool
    """The user asked for a person, or a second turn in a row wasn't understood."""


class Turn(_View):
    speaker: Speaker
    text: str = ""
    call: Call | None = None
    spans: list[Span] = []
    acts: dict[str, list[str]] = {}
    """What the system did, and to which slots."""
    results: list[str | dict[str, Any]] | dict[str, Any] = []
    """What a look-up or a call returned."""
    error: str = ""


class Dialog(_View):
    """One line of a training file."""

    id: str
    now: str = ""
    profile: dict[str, str]
    turns: list[Turn]


class Model(_View):
    attributes: dict[str, list[str]]
    """The profile's attributes, each with the values seen in training."""
    slots: list[str]
    columns: list[str]
    """Of the knowledge base."""
    greeting: str
    examples: list[str]
    """Things to say, from assistant.yaml."""
    values: dict[str, list[str]]
    """Some of each slot's, from the knowledge base. A longer list ends in "…"."""
    limits: Limits
    logged: bool
    """Whether the server keeps a log of conversations."""


class Health(_View):
    status: Literal["ready"] = "ready"
