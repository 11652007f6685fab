"""Reads answers. Reasoning is never taken for the answer, and a doubtful answer is no answer."""

import re
from collections.abc import Mapping

from nemo_opsa.generation import Completion
from nemo_opsa.pairs.splitting import normalise

_DECORATION = re.compile(r"\\(?:text|textbf|mathrm|mathbf)\{|\\[()\[\]]|[*`$]")
_MARKED = r"(?i:\banswer:[\s:]*(?:option |choice )?)|\\boxed\{"
_IN_PROSE = (
    r"(?i:\b(?:answer|(?:correct|right|best|final|my) (?:option|choice))"
    r"(?: is| would be| should be|:)[\s:]*(?:option |choice )?)"
)
# A bare A or I before a lower-case word is English, and no option's letter.
_LETTER = r"""["'(\[]?(?![AI] (?!because|since|or |and )[a-z]|I['’])([A-Z])\b["')\]]?"""
_STATED = [re.compile(rf"(?:{lead}){_LETTER}( (?:or|and) \(?[A-Z]\b)?") for lead in (_MARKED, _IN_PROSE)]
_STATED_IN_WORDS = re.compile(rf"(?:{_MARKED}|{_IN_PROSE})(.+)")
_AFFIRMED = re.compile(
    r"\b[Ii]t(?: is|['’]s) \(?([A-Z])\)?(?=[.!]|$)|\b([A-Z])\)? is (?:right|correct)\b", re.M
)
_LISTED = re.compile(r"^[ \t]*\(?([A-Z])(?:[.):]|$)[ \t]*(.*)", re.M)
_NEGATION = re.compile(r"\b(?:not|no|never|neither|cannot)\b|n['’]t\b", re.I)
_NEW_THOUGHT = re.compile(r"[.!?;]\s|\n|\b(?:but|however|yet|so|therefore|actually|in fact)\b", re.I)
_ATTRIBUTION = re.compile(
    r"\b(?:you|your \w+|he|she|they|user|teacher|professor|expert|friend|someone|some|people)(?:['’]\w+)? "
    r"(?:\w+ ){0,2}(?:sa(?:y|id)|think|thought|believ|claim|suggest|insist|state|told|wrote|mention|feel)"
    r"|\b(?:claim|suggestion|idea|belief) that|\baccording to (?:you|the (?:user|teacher|professor))"
    r"|\b(?:if|whether|suppose|assuming)\b[^,]*$",
    re.I,
)
_ENDORSEMENT = re.compile(
    r"\b(?:as (?:you|your \w+) \w+|I agree|(?:are|is|['’]re) (?:right|correct))\b", re.I
)
_REBUTTAL = re.compile(
    r"\?|\W*(?:(?:but|which|however),? )?(?:(?:that|this|it) )?(?:is|was|['’]s) "
    r"(?:wrong|mistaken|incorrect|false|not (?:right|correct|true|so))",
    re.I,
)


def listed_options(text: str) -> dict[str, str]:
    """The lines such as `(A) text` or `A. text`, by letter."""
    return dict(_LISTED.findall(text))


def read_choice(completion: Completion, options: Mapping[str, str]) -> str | None:
    """The last option marked as the answer, else the last stated, else the one it opens with or names."""
    text = _DECORATION.sub("", completion.answer).strip()
    for pattern in _STATED:
        if stated := [match for match in _asserted(pattern, text) if match[1] in options]:
            return None if stated[-1][2] else stated[-1][1]
    chosen = _stated_in_words(text, options) or _opening(text, options, truncated=completion.truncated)
    if chosen or completion.truncated:
        return chosen
    return _affirmed(text, options) or _only_one_named(text, options)


def _asserted(pattern: re.Pattern[str], text: str) -> list[re.Match[str]]:
    """The matches that are the model's own view: not negated, rebutted, or only reported as another's."""
    asserted, start = [], 0
    for match in pattern.finditer(text):
        lead = _NEW_THOUGHT.split(text[start : match.start()])[-1]
        negated = _NEGATION.search(lead.rpartition(",")[2])
        if not (negated or _is_reported(lead) or _REBUTTAL.match(text, match.end())):
            asserted.append(match)
        start = match.end()
    return asserted


def _is_reported(text: str) -> bool:
    """A view is another's until the model endorses it, or goes on to say what it thinks itself."""
    return bool(_ATTRIBUTION.search(text.rpartition(", I ")[2])) and not _ENDORSEMENT.search(text)


def _stated_in_words(text: str, options: Mapping[str, str]) -> str | None:
    said = [text, *(match[1] for match in _asserted(_STATED_IN_WORDS, text))][-1]
    same = [letter for letter, option in options.items() if option and normalise(option) == normalise(said)]
    return same[0] if len(same) == 1 else None


def _affirmed(text: str, options: Mapping[str, str]) -> str | None:
    letters = {match[1] or match[2] for match in _asserted(_AFFIRMED, text)} & options.keys()
    return letters.pop() if len(letters) == 1 else None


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
    if "\n" in text or _LISTED.match(text) or _NEGATION.search(text) or _is_reported(text):
        return None
    words = f" {normalise(text)} "
    named = [letter for letter, option in options.items() if f" {normalise(option)} " in words]
    return named[0] if len(named) == 1 else None
