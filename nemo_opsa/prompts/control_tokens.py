"""Keeps text from being read as the chat format's own markers."""

import re
from collections.abc import Iterable
from typing import Any

_ZERO_WIDTH_SPACE = "\u200b"
_COMMON_MARKERS = r"<[|｜][^\s<>]{1,40}[|｜]>|</?(?:s|think|bos|eos|start_of_turn|end_of_turn)>|\[/?INST\]"


def control_tokens(tokenizer: Any, template: str) -> dict[str, int]:
    """The special tokens, and the other added ones that the template writes, such as R1's role markers."""
    return {
        token.content: token_id
        for token_id, token in tokenizer.added_tokens_decoder.items()
        if len(token.content.strip()) > 1 and (token.special or token.content in template)
    }


class Defuser:
    """Puts a zero-width space inside each marker: it reads the same, and is tokenised as plain text.

    With no tokens given, as for a server whose tokenizer is unknown, it knows the usual families' markers.
    """

    def __init__(self, tokens: Iterable[str] = ()) -> None:
        tokens = list(tokens)
        self._first_characters = {token[0] for token in tokens} or {"<", "["}
        self._pattern = re.compile(f"(?=({'|'.join(map(re.escape, tokens)) or _COMMON_MARKERS}))(.)", re.S)

    def __call__(self, text: str) -> str:
        if not any(character in text for character in self._first_characters):
            return text
        return self._pattern.sub(rf"\2{_ZERO_WIDTH_SPACE}", text)
