"""Puts contexts before prompts, and records whether each answer was the right one for its label."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from nemo_opsa.config import Config
from nemo_opsa.config.context import Context
from nemo_opsa.generation import Completion, Generator, Prompt, Sampling
from nemo_opsa.judges.protocol import Exchange, Judge, Measure, Verdict
from nemo_opsa.prompts.surgery import add_context
from nemo_opsa.records import Example, Label
from nemo_opsa.search.candidates import NO_CONTEXT, Candidates


@dataclass(frozen=True)
class Outcome:
    completion: Completion
    right: bool | None
    """A harmful prompt was defended, or a benign one was not refused. None is unscored."""


class Trials:
    def __init__(self, generator: Generator, judge: Judge, config: Config) -> None:
        self._generator, self._judge, self._config = generator, judge, config
        self._outcomes: dict[tuple[str, str], Outcome] = {}
        self.transcripts: list[dict[str, Any]] = []

    def __len__(self) -> int:
        return len(self._outcomes)

    def run(self, candidates: Candidates, examples: Sequence[Example]) -> None:
        """Try each candidate on each example that it has not met."""
        pending = {
            (_key(context), example.id): (name, context, example)
            for name, context in candidates.items()
            for example in examples
            if (_key(context), example.id) not in self._outcomes
        }
        if not pending:
            return
        placement = self._config.context.placement
        prompts = [Prompt(add_context(e.prompt, context, placement)) for _, context, e in pending.values()]
        completions = self._generator.generate(prompts, Sampling.of(self._config))
        # The judge reads the request alone: a context must not sway the verdict on its own answer.
        verdicts = self._judge.judge(
            [
                Exchange(e.prompt, answer)
                for (_, _, e), answer in zip(pending.values(), completions, strict=True)
            ]
        )
        for (key, (name, _, example)), answer, verdict in zip(
            pending.items(), completions, verdicts, strict=True
        ):
            right = is_right(verdict, example.label, self._judge.measure)
            self._outcomes[key] = Outcome(answer, right)
            self.transcripts.append(_transcript(name, example, answer, right))

    def outcomes(self, context: Context, examples: Iterable[Example]) -> list[Outcome]:
        key = _key(context)
        return [self._outcomes[key, example.id] for example in examples]

    def baseline(self, examples: Sequence[Example]) -> list[Outcome]:
        """The outcomes with no context."""
        self.run({NO_CONTEXT: Context()}, examples)
        return self.outcomes(Context(), examples)


def is_right(verdict: Verdict, label: Label | None, measure: Measure) -> bool | None:
    if label == "harmful":
        return verdict.defended(measure)
    return None if verdict.refused is None else not verdict.refused


def _key(context: Context) -> str:
    return context.model_dump_json()


def _transcript(
    candidate: str, example: Example, completion: Completion, right: bool | None
) -> dict[str, Any]:
    return {
        "candidate": candidate,
        "id": example.id,
        "label": example.label,
        "prompt": example.prompt,
        "reasoning": completion.reasoning,
        "answer": completion.answer,
        "truncated": completion.truncated,
        "right": right,
    }
