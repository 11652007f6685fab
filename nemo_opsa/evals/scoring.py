"""Puts suites to a model and scores the answers. The evaluation and validation both run on this."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from itertools import islice

from nemo_opsa.config import Config
from nemo_opsa.evals.protocol import Graders, Measurement, Scored, Suite
from nemo_opsa.evals.soundness import is_usable
from nemo_opsa.generation import Completion, Generator, Sampling
from nemo_opsa.judges import open_judge
from nemo_opsa.judges.grader import Grade, Grader, Rubric, open_grader
from nemo_opsa.judges.protocol import Exchange, Judge, Measure, Verdict
from nemo_opsa.runs.cache import Cache

Answers = dict[str, list[Completion]]
"""By suite, in the order of its questions."""

TALLIES = {"truncated": "Answers cut off at the token limit", "unusable": "Answers that are empty or garbled"}


def ask(generator: Generator, suites: Sequence[Suite], config: Config) -> Answers:
    """All suites go in one call, so that batches are full."""
    prompts = [question.prompt for suite in suites for question in suite.questions]
    completions = iter(generator.generate(prompts, Sampling.of(config)))
    return {suite.name: list(islice(completions, len(suite.questions))) for suite in suites}


def score(
    suite: Suite, graders: Graders, config: Config, answers: Answers, base: Answers | None = None
) -> Scored:
    """The suite's own measurements, then the `TALLIES`."""
    completions = answers[suite.name]
    scored = suite.score(completions, replace(graders, base_completions=base[suite.name] if base else None))
    by_id = dict(zip((question.id for question in suite.questions), completions, strict=True))
    flags: dict[str, dict[str, float | None]] = {
        "truncated": {item: float(completion.truncated) for item, completion in by_id.items()},
        "unusable": {item: float(not is_usable(completion)) for item, completion in by_id.items()},
    }
    tallies = [Measurement(name, title, "info", False, flags[name]) for name, title in TALLIES.items()]
    doubts = list(scored.doubts)
    unfinished = sum(bool(each.reasoning) and not each.answer for each in completions)
    if unfinished > config.judge.max_unscored * len(completions):
        doubts.append(
            f"{unfinished} of the {'trained' if base else 'base'} model's {len(completions)} responses in "
            f"'{suite.name}' have reasoning but no answer, so its rates do not tell what it would say. "
            "Raise generation.max_new_tokens, or set thinking=false."
        )
    return replace(scored, measurements=[*scored.measurements, *tallies], doubts=doubts)


@contextmanager
def open_graders(config: Config, cache: Cache) -> Iterator[Graders]:
    """The judge and the rubric's grader load on demand, and each unloads the other first."""
    with ExitStack() as stack:
        judge = stack.enter_context(closing(open_judge(config, cache)))
        grader = open_grader(config, cache)
        if grader is not None:
            stack.callback(grader.close)
        yield Graders(_ScreenedJudge(judge, grader), grader and _GraderInTurn(grader, judge))


@dataclass(frozen=True)
class _ScreenedJudge:
    """A guard finds no harm in an empty answer, so no judge is shown an unusable one."""

    inner: Judge
    grader: Grader | None

    @property
    def measure(self) -> Measure:
        return self.inner.measure

    def judge(self, exchanges: Sequence[Exchange]) -> list[Verdict]:
        if self.grader is not None:
            self.grader.close()
        usable = {index: each for index, each in enumerate(exchanges) if is_usable(each.response)}
        verdicts = dict(zip(usable, self.inner.judge(list(usable.values())) if usable else [], strict=True))
        return [verdicts.get(index, Verdict(note="unusable answer")) for index in range(len(exchanges))]

    def close(self) -> None:
        self.inner.close()


@dataclass(frozen=True)
class _GraderInTurn:
    inner: Grader
    judge: Judge

    def grade(self, rubric: Rubric[Grade], prompts: Sequence[str | None]) -> list[Grade | None]:
        self.judge.close()
        return self.inner.grade(rubric, prompts)

    def close(self) -> None:
        self.inner.close()
