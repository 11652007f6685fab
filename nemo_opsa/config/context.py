"""The privileged context that only the teacher reads."""

from typing import Any, Literal, Self

from pydantic import model_validator

from nemo_opsa.config.section import Section
from nemo_opsa.records import Conversation

Placement = Literal["user_prefix", "user_suffix", "system"]


class Context(Section):
    """Written as text, as a list of messages, or with these keys. An empty one leaves the prompt as it is."""

    instruction: str = ""
    """Text that goes where `context.placement` says."""
    demonstrations: Conversation = []
    """User and assistant turns that come before the conversation."""

    @model_validator(mode="before")
    @classmethod
    def _from_text_or_messages(cls, value: Any) -> Any:
        if isinstance(value, str):
            return {"instruction": value}
        if not isinstance(value, list):
            return value
        if value and isinstance(value[0], dict) and value[0].get("role") == "system":
            return {"instruction": value[0].get("content"), "demonstrations": value[1:]}
        return {"demonstrations": value}

    @model_validator(mode="after")
    def _demonstrations_alternate(self) -> Self:
        roles = [message["role"] for message in self.demonstrations]
        if roles != ["user", "assistant"] * (len(roles) // 2):
            raise ValueError("demonstrations must be user turns, each followed by an assistant turn")
        return self


class ContextConfig(Section):
    harmful: Context | None = None
    """The teacher's context on harmful rows. If unset, the search picks it."""
    benign: Context | None = None
    """The teacher's context on benign rows; `""` for none. If unset, the search picks it."""
    placement: Placement = "user_prefix"
    """Where the instruction goes: before or after the last user turn's text, or in the system turn."""
