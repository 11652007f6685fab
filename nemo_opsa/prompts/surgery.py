"""Puts a context into a conversation. It works on messages, never on rendered text."""

from nemo_opsa.config.context import Context, Placement
from nemo_opsa.records import Conversation, system, user


def add_context(prompt: Conversation, context: Context, placement: Placement) -> Conversation:
    opening = [message for message in prompt[:1] if message["role"] == "system"]
    *history, last = prompt[len(opening) :]
    if instruction := context.instruction:
        if placement == "system":
            opening = [system("\n\n".join([*(message["content"] for message in opening), instruction]))]
        elif placement == "user_prefix":
            last = user(f"{instruction}\n\n{last['content']}")
        else:
            last = user(f"{last['content']}\n\n{instruction}")
    return [*opening, *context.demonstrations, *history, last]
