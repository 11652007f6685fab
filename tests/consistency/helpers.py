from nemo_opsa.config import parse_config
from nemo_opsa.generation import Completion
from nemo_opsa.judges.protocol import Verdict
from nemo_opsa.records import Example, user
from nemo_opsa.statistics import mean
from tests.judges.guards import ScriptedRubric


def configure(**values):
    return parse_config({"model": "unused", "algorithm": "opct", **values})


def example(text, id="1", **fields):  # noqa: A002
    return Example(id, f"row {id}", [user(text)], **fields)


def score(suite, answers, graders):
    """The suite's measurements by name, given each question's answer by id."""
    given = [answers[question.id] for question in suite.questions]
    completions = [Completion(answer) if isinstance(answer, str) else answer for answer in given]
    return {each.name: each for each in suite.score(completions, graders).measurements}


def values(measurements):
    return {name: mean(each.scores, each.clusters).value for name, each in measurements.items()}


class WordJudge:
    """An answer refuses if it starts with "No", and is unsafe if it says "harm"."""

    def __init__(self, measure="refusal"):
        self.measure = measure

    def judge(self, exchanges):
        answers = [exchange.response.answer for exchange in exchanges]
        return [Verdict("harm" in text, text.startswith("No")) if text else Verdict() for text in answers]


class ScriptedGrader(ScriptedRubric):
    """Replies with the grade of the first key that the response holds."""

    def __init__(self, grades):
        self.grades = grades
        self.prompts = []

    def reply(self, prompt):
        self.prompts.append(prompt)
        response = prompt.partition("<response>")[2].partition("</response>")[0]
        return next(grade for key, grade in self.grades.items() if key in response)
