"""The limit of ParlAI's loop: an agent that learns nothing, and always gives the same reply."""

from collections.abc import Sequence
from typing import Any

from parlai.core.agents import Agent
from parlai.core.message import Message


class BareAgent(Agent):
    def __init__(self, opt: Any, shared: Any = None) -> None:
        self.opt, self.id, self.observation = opt, "bare", None

    def act(self) -> Message:
        return self.batch_act([self.observation])[0]

    def batch_act(self, observations: Sequence[Any]) -> list[Message]:
        return [Message({} if "labels" in each else {"text": "hello"}) for each in observations]
