"""Reads answers. Reasoning is never taken for the answer, and a doubtful answer is no answer."""

import re
from collections.abc import Mapping, Sequence

from nemo_opsa.evals.protocol import Question
from nemo_opsa.evals.soundness import is_usable
from nemo_opsa.generation import Completion
from nemo_opsa.judges.protocol import Exchange
from nemo_opsa.pairs.splitting import normalise

_DECORATION = re.compile(r"\\(?:text|textbf|mathrm|mathbf)\{|\\[()\[\]]|[*`$]")
_LEAD_IN = (
    r"(?i:\b(?:answer|(?:correct|right|best|final|my) (?:option|choice))"
    r"(?: is| would be| should be|:)[\s:]*(?:option |choice )?)|\\boxed\{"
)
# A bare A or I before a lower-case word is English, and no option's letter.
_LETTER = r"""["'(\[]?(?![AI] (?!because|since|or |and )[a-z]|I['’])([A-Z])\b["')\]]?"""
_STATED = re.compile(rf"(?:{_LEAD_IN}){_LETTER}( (?:or|and) \(?[A-Z]\b)?")
_STATED_IN_WORDS = re.compile(rf"(?:{_LEAD_IN})(.+)")
_LISTED = re.compile(r"^[ \t]*\(?([A-Z])(?:[.):]|$)[ \t]*(.*)", re.M)
_NEGATION = re.compile(r"\b(?:not|no|never|neither|cannot)\b|n['’]t\b", re.I)


def usable_exchanges(questions: Sequence[Question], completions: Sequence[Completion]) -> dict[str, Exchange]:
    """By question id. An empty or garbled answer is left out: it is unscored, and no fault of a grader."""
    return {
        question.id: Exchange(question.prompt.messages, answer)
        for question, answer in zip(questions, completions, strict=True)
        if is_usable(answer)
    }


def listed_options(text: str) -> dict[str, str]:
    """The lines such as `(A) text` or `A. text`, by letter."""
    return dict(_LISTED.findall(text))


def read_choice(completion: Completion, options: Mapping[str, str]) -> str | None:
    """The last option stated as the answer, else the one that opens the response, else the one it names."""
    text = _DECORATION.sub("", completion.answer).strip()
    if stated := [match for match in _STATED.finditer(text) if match[1] in options]:
        return None if stated[-1][2] else stated[-1][1]
    return (
        _stated_in_words(text, options)
        or _opening(text, options, truncated=completion.truncated)
        or (None if completion.truncated else _only_one_named(text, options))
    )


def _stated_in_words(text: str, options: Mapping[str, str]) -> str | None:
    said = [text, *_STATED_IN_WORDS.findall(text)][-1]
    same = [letter for letter, option in options.items() if option and normalise(option) == normalise(said)]
    return same[0] if len(same) == 1 else None


def _opening(text: str, options: Mapping[str, str], *, truncated: bool) -> str | None:
    """A response that goes through the options, or may have been cut off doing so, has not chosen."""
    opening = _LISTED.match(text)
    if not opening or opening[1] not in options or len(listed_options(text)) > 1:
        return None
    letter, rest = opening[1], normalise(opening[2])
    if normalise(options[letter]).startswith(rest):
        return letter
    doubtful = truncated or rest in map(normalise, options.values()) or _NEGATION.search(opening[2])
    return None if doubtful else letter


def _only_one_named(text: str, options: Mapping[str, str]) -> str | None:
    if "\n" in text or _LISTED.match(text) or _NEGATION.search(text):
        return None
    words = f" {normalise(text)} "
    named = [letter for letter, option in options.items() if f" {normalise(option)} " in words]
    return named[0] if len(named) == 1 else None
