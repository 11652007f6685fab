"""Pairs into rendered prompts and token ids, a batch at a time so that a file of any size fits."""

import math
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from nemo_opsa.config import Config
from nemo_opsa.errors import InputError
from nemo_opsa.pairs.corpus import Entry
from nemo_opsa.prompts.rendering import Renderer
from nemo_opsa.records import Pair, TokenPair

_BATCH = 512


@dataclass(frozen=True, slots=True)
class EncodedPair:
    entry: Entry
    pair: Pair
    student_text: str
    teacher_text: str
    tokens: TokenPair

    @property
    def length(self) -> int:
        return max(len(self.tokens.student), len(self.tokens.teacher))

    def compacted(self) -> "EncodedPair":
        """Without its text, and with four bytes a token, for keeping a whole corpus in memory."""
        tokens = TokenPair(self.pair.id, array("i", self.tokens.student), array("i", self.tokens.teacher))
        return EncodedPair(self.entry, self.pair, "", "", tokens)


def encode_pairs(entries: Iterable[Entry], renderer: Renderer, config: Config) -> Iterator[EncodedPair]:
    pending = ((entry, pair) for entry in entries for pair in entry.pairs(config))
    while batch := list(islice(pending, _BATCH)):
        students, teachers = zip(*(_render(pair, renderer) for _, pair in batch), strict=True)
        columns = zip(
            batch, students, teachers, renderer.encode(students), renderer.encode(teachers), strict=True
        )
        for (entry, pair), student, teacher, student_ids, teacher_ids in columns:
            yield EncodedPair(entry, pair, student, teacher, TokenPair(pair.id, student_ids, teacher_ids))


def prompt_limit(renderer: Renderer, config: Config) -> float:
    """The most tokens that a training prompt may have, the teacher's included."""
    room = (renderer.window or math.inf) - config.train.max_new_tokens
    if room <= 0:
        raise InputError(
            f"train.max_new_tokens leaves no room for a prompt in the model's {renderer.window} tokens."
        )
    return min(room, config.data.max_prompt_tokens or math.inf)


def _render(pair: Pair, renderer: Renderer) -> tuple[str, str]:
    try:
        return renderer.text(pair.student), renderer.text(pair.teacher)
    except InputError as error:
        raise InputError(f"{pair.example.origin}: {error}") from error
