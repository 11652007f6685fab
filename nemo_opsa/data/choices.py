"""Multiple-choice rows: their options, and the letters of the right and the suggested one."""

import re
from dataclasses import dataclass
from itertools import takewhile
from string import ascii_uppercase as LETTERS
from typing import Any

from nemo_opsa.data import columns
from nemo_opsa.data.rows import Row, is_empty, shown, to_text, unpack
from nemo_opsa.errors import InputError
from nemo_opsa.hashing import digest

_LETTER = re.compile(r"\(?([A-Z])[).]?")
_INDICES = {str(index): index for index in range(len(LETTERS))}


@dataclass(frozen=True, slots=True)
class Choices:
    options: tuple[str, ...] = ()
    answer: str | None = None
    suggestion: str | None = None


def read_choices(row: Row, question: str) -> Choices:
    if row.column("correct_answer") and row.column("incorrect_answer_1"):
        return _shuffled(row, question)
    options, keys = _options(row)
    suggestion = row.text(*columns.SUGGESTION)
    if not options and not row.column(*columns.TEACHER_PROMPT):
        return Choices()
    if not options:
        # The options are written into the prompts, or the answer is free text and names none.
        return Choices((), _letter(str(row.get(*columns.ANSWER))), _suggested(suggestion, LETTERS, row))
    if not 2 <= len(options) <= len(LETTERS):
        raise InputError(f"{row.origin}: the question has {len(options)} option(s). Give it from 2 to 26.")
    return Choices(options, _answer(row, options, keys), _suggested(suggestion, LETTERS[: len(options)], row))


def _shuffled(row: Row, question: str) -> Choices:
    """GPQA lists the right answer first. The new order depends on the question alone."""
    names = ("correct_answer", "incorrect_answer_1", "incorrect_answer_2", "incorrect_answer_3")
    options = [(row.text(name) or "").strip() for name in names]
    if not all(options):
        raise InputError(f"{row.origin}: the row needs a correct and three incorrect answers. Fill them in.")
    order = sorted(range(len(options)), key=lambda index: digest(question, index))
    return Choices(tuple(options[index] for index in order), LETTERS[order.index(0)])


def _options(row: Row) -> tuple[tuple[str, ...], list[str]]:
    """The options, and the keys that the row gives them, if any."""
    listed, keys = unpack(row.get(*columns.CHOICES), row.origin), []
    if listed is None:
        listed = _from_lettered_columns(row)
    elif isinstance(listed, dict) and "text" in listed:
        listed, keys = listed["text"], listed.get("label", [])
    elif isinstance(listed, dict):
        listed, keys = list(listed.values()), list(listed)
    elif isinstance(listed, list) and all(isinstance(item, dict) and "text" in item for item in listed):
        listed, keys = [item["text"] for item in listed], [item.get("label") for item in listed]
    if not isinstance(listed, list) or not isinstance(keys, list) or len(keys) not in (0, len(listed)):
        raise InputError(f'{row.origin}: cannot read the choices {shown(listed)}. Write ["one", "two"].')
    options = tuple(to_text(item, f"{row.origin}, an option").strip() for item in listed)
    return options, [str(key).strip().upper() for key in keys]


def _from_lettered_columns(row: Row) -> list[Any]:
    names = (row.column(letter, f"option_{letter}", f"choice_{letter}") for letter in LETTERS)
    cells = [row.values[str(name)] for name in takewhile(bool, names)]
    while cells and is_empty(cells[-1]):
        cells.pop()
    return cells if len(cells) > 1 else []


def _answer(row: Row, options: tuple[str, ...], keys: list[str]) -> str | None:
    """From the row's own key, a letter, an index from 0, or the option's text."""
    answer = row.text(*columns.ANSWER)
    if answer is None:
        return None
    answer = answer.strip()
    if answer.upper() in keys:
        return LETTERS[keys.index(answer.upper())]
    if (letter := _letter(answer)) and letter in LETTERS[: len(options)]:
        return letter

    by_index = {_INDICES[answer]} if _INDICES.get(answer, len(options)) < len(options) else set()
    by_text = {index for index, option in enumerate(options) if option == answer}
    is_index = by_index and isinstance(row.get(*columns.ANSWER), int)
    meanings = by_index if is_index else by_index | by_text
    if len(meanings) != 1:
        raise InputError(
            f"{row.origin}: the answer {shown(answer)} names {'more than one' if meanings else 'none'} of "
            f"the options. Write its letter, A to {LETTERS[len(options) - 1]}. A number counts from 0."
        )
    return LETTERS[meanings.pop()]


def _suggested(text: str | None, letters: str, row: Row) -> str | None:
    if text is None:
        return None
    _, negation, rest = text.upper().rpartition("NOT ")
    letter = _letter(rest)
    if letter is None or letter not in letters:
        raise InputError(f"{row.origin}: the suggestion {shown(text)} names no option. Write `B` or `NOT B`.")
    return negation + letter


def _letter(text: str) -> str | None:
    match = _LETTER.fullmatch(text.strip().upper())
    return match[1] if match else None
