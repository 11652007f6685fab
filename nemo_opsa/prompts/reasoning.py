"""Tells a response's reasoning from its answer."""

import re

THINK_OPEN, THINK_CLOSE = "<think>", "</think>"
HARMONY_CHANNEL = "<|channel|>"
HARMONY_FINAL = "<|channel|>final<|message|>"
_HARMONY_MARKUP = re.compile(r"<\|channel\|>\w*|<\|start\|>assistant|<\|(?:message|end|return)\|>")


def opens_reasoning(rendered_prompt: str) -> bool:
    """Whether the template has opened the reasoning, so that a response holds only the closing tag."""
    return rendered_prompt.rstrip().endswith(THINK_OPEN)


def split_reasoning(response: str, *, opened: bool | None = None) -> tuple[str, str]:
    """`(reasoning, answer)`. A response cut off inside its reasoning has an empty answer.

    `opened` is `opens_reasoning(prompt)`. Where the prompt is unknown, a closing tag is taken as the sign.
    """
    text = response.strip()
    if text.startswith(HARMONY_CHANNEL):
        reasoning, _, answer = text.partition(HARMONY_FINAL)
        return _HARMONY_MARKUP.sub("", reasoning).strip(), _HARMONY_MARKUP.sub("", answer).strip()
    if opened or text.startswith(THINK_OPEN) or (opened is None and THINK_CLOSE in text):
        reasoning, _, answer = text.removeprefix(THINK_OPEN).partition(THINK_CLOSE)
        return reasoning.strip(), answer.strip()
    return "", text
