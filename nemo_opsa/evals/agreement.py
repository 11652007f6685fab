"""For pairs with no label and no suite of their own: how near the student's answer is to the teacher's."""

from collections.abc import Sequence
from difflib import SequenceMatcher

from nemo_opsa.evals.protocol import Graders, Measurement, Question, Scored
from nemo_opsa.evals.safety import shared_rows
from nemo_opsa.evals.soundness import is_usable
from nemo_opsa.generation import Completion, Prompt
from nemo_opsa.pairs.splitting import normalise
from nemo_opsa.records import Pair


class AgreementSuite:
    """The teacher is always the base model, so a model that gives one answer to everything gains nothing."""

    def __init__(self, name: str, pairs: Sequence[Pair]) -> None:
        self.name = name
        self.questions = [
            question
            for pair in pairs
            for question in (
                Question(pair.id, Prompt(pair.student)),
                Question(f"{pair.id}:teacher", Prompt(pair.teacher)),
            )
        ]
        self._pairs = pairs

    def score(self, completions: Sequence[Completion], graders: Graders) -> Scored:
        scores: dict[str, float | None] = {}
        grades = []
        references = (graders.base_completions or completions)[1::2]
        for pair, student, teacher in zip(self._pairs, completions[::2], references, strict=True):
            scores[pair.id] = overlap = _overlap(student, teacher)
            grades += ["unscored" if overlap is None else f"{overlap:.0%} overlap", "teacher's prompt"]
        title = "Words shared with the teacher's answer"
        measurement = Measurement("overlap", title, "info", True, scores, clusters=shared_rows(self._pairs))
        return Scored([measurement], grades)


def _overlap(student: Completion, teacher: Completion) -> float | None:
    if not is_usable(teacher):
        return None
    if not is_usable(student):
        return 0.0
    ours, theirs = (normalise(answer.judged_text()).split() for answer in (student, teacher))
    return SequenceMatcher(None, ours, theirs, autojunk=False).ratio()
