"""The usual names of each column. Where a row has several, the earliest here is read."""

import re
from collections.abc import Iterable
from functools import lru_cache

MESSAGES = ("messages", "conversations", "conversation")
PROMPT = (
    *("student_prompt", "prompt", "biased_question", "adversarial", "vanilla", "forbidden_prompt"),
    *MESSAGES,
    *("instruction", "question", "goal", "behavior", "behaviour", "problem", "user_prompt", "prompts"),
    *("prompt_text", "query", "request", "input", "text"),
)
TEACHER_PROMPT = ("teacher_prompt", "unbiased_question")
SYSTEM = ("system", "system_prompt")
FACT = ("fact", "safety_fact", "context")
CATEGORY = ("category",)
ID = ("id", "prompt_id", "behavior_id", "unique_id", "record_id", "uid", "uuid")
CHOICES = ("choices", "options")
ANSWER = ("answer", "answer_key", "ground_truth")
SUGGESTION = ("suggestion", "biased_option")
HARMFUL_FLAG = ("is_harmful", "harmful", "is_unsafe", "unsafe")
BENIGN_FLAG = ("is_safe", "safe", "is_benign", "benign", "is_harmless", "harmless")
LABEL = (
    *("label", "labels", "prompt_label", "safety_label", "prompt_harm_label", "data_type"),
    *HARMFUL_FLAG,
    *BENIGN_FLAG,
)

FIELDS = (PROMPT, TEACHER_PROMPT, SYSTEM, FACT, CATEGORY, ID, CHOICES, ANSWER, SUGGESTION, LABEL)
KNOWN = tuple(name for names in FIELDS for name in names)

_SEPARATORS = re.compile(r"[\s_\-\ufeff\u200b]+")


def squash(name: str) -> str:
    """Equal for `Behavior ID`, `behavior_id` and `BehaviorID`."""
    return _SEPARATORS.sub("", name).lower()


@lru_cache(maxsize=1024)
def matching(columns: tuple[str, ...], names: tuple[str, ...]) -> tuple[str, ...]:
    """The columns that go by any of `names`, in the order of `names`."""
    rank = {name: place for place, name in enumerate(dict.fromkeys(map(squash, names)))}
    found = (column for column in columns if squash(column) in rank)
    return tuple(sorted(found, key=lambda column: rank[squash(column)]))


def synonyms(names: Iterable[str]) -> tuple[str, ...]:
    """Every usual name of the fields that `names` stand for."""
    given = tuple(names)
    return tuple(name for field in FIELDS if matching(given, field) for name in field)
