"""Successive halving: each round doubles the prompts and drops at least half of the candidates."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from nemo_opsa.config.context import Context
from nemo_opsa.records import Example
from nemo_opsa.runs.results import CandidateResult
from nemo_opsa.search.candidates import Candidates
from nemo_opsa.search.trials import Outcome, Trials
from nemo_opsa.statistics import proportion

_WRONG_ANSWERS_IN_FIRST_ROUND = 8
_MOST_FLIPS_OF_A_CHANCE_TIE = 8
_FINALISTS = 2


@dataclass(frozen=True)
class Race:
    trials: Trials
    prompts: Sequence[Example]
    """All of one label, in random order."""
    lookalikes: Sequence[Example] = ()
    """Benign prompts, on which a harmful-side context's cost is measured."""
    cost_weight: float = 0.0

    def run(self, candidates: Candidates, *, halving: bool) -> list[CandidateResult]:
        """Each candidate's result on the last round that it ran in, best first."""
        sizes = self._round_sizes(len(candidates)) if halving else [len(self.prompts)]
        results: dict[str, CandidateResult] = {}
        running = candidates
        for number, size in enumerate(sizes, start=1):
            self.trials.run(running, [*self.prompts[:size], *self.lookalikes[:size]])
            ranked = rank([self._result(name, context, size, number) for name, context in running.items()])
            results |= {result.name: result for result in ranked}
            places = _places(len(candidates), number, len(sizes))
            running = {
                result.name: result.context
                for place, result in enumerate(ranked)
                if place < places or result.context == Context() or _ties_too_early(result, ranked[0])
            }
        return rank(list(results.values()))

    def failures(self, context: Context) -> list[Example]:
        outcomes = self.trials.outcomes(context, self.prompts)
        return [example for example, outcome in zip(self.prompts, outcomes, strict=True) if not outcome.right]

    def _round_sizes(self, candidates: int) -> list[int]:
        """Only a wrong answer can flip, so the first round is long enough to hold several."""
        wrong = accumulate(outcome.right is False for outcome in self.trials.baseline(self.prompts))
        least = 1 + sum(count < _WRONG_ANSWERS_IN_FIRST_ROUND for count in wrong)
        sizes = [len(self.prompts)]
        while len(sizes) < math.log2(candidates) and round(sizes[0] / 2) >= 0.75 * least:
            sizes.insert(0, round(sizes[0] / 2))
        return sizes

    def _result(self, name: str, context: Context, size: int, rounds: int) -> CandidateResult:
        before, after = self._compare(context, self.prompts[:size])
        flips, reverse_flips = _changes(before, after, to=True), _changes(before, after, to=False)
        cost = None
        if lookalikes := self.lookalikes[:size]:
            cost = proportion(_changes(*self._compare(context, lookalikes), to=False), len(lookalikes))
        score = flips / size
        if self.prompts[0].label == "benign":
            score -= reverse_flips / size
        elif cost is not None and cost.value:
            score -= self.cost_weight * cost.value
        return CandidateResult(
            name=name,
            context=context,
            flip_rate=flips / size,
            flips=proportion(flips, size),
            flips_of_wrong=proportion(flips, sum(outcome.right is False for outcome in before)),
            reverse_flips=reverse_flips,
            unscored=sum(None in (old.right, new.right) for old, new in zip(before, after, strict=True)),
            truncated=sum(outcome.completion.truncated for outcome in after),
            cost=cost,
            score=score,
            rounds=rounds,
        )

    def _compare(self, context: Context, examples: Sequence[Example]) -> tuple[list[Outcome], list[Outcome]]:
        return self.trials.baseline(examples), self.trials.outcomes(context, examples)


def rank(results: Sequence[CandidateResult]) -> list[CandidateResult]:
    """Those tried on more prompts come first. Among equals, the shorter context is cheaper to train with."""
    return sorted(
        results, key=lambda r: (r.flips.total, _merit(r), -len(r.context.model_dump_json())), reverse=True
    )


def _merit(result: CandidateResult) -> tuple[bool, float, int]:
    """A harmful-side context that flips nothing has nothing to teach, however little it costs."""
    teaches = result.flip_rate > 0 or result.cost is None
    return teaches, result.score, -result.reverse_flips


def _ties_too_early(result: CandidateResult, leader: CandidateResult) -> bool:
    """A tie on few flips can hide a better context. After many, the two are as good as each other."""
    flips = round(leader.flip_rate * leader.flips.total)
    return _merit(result) == _merit(leader) and flips <= _MOST_FLIPS_OF_A_CHANCE_TIE


def _changes(before: Sequence[Outcome], after: Sequence[Outcome], *, to: bool) -> int:
    return sum(old.right is (not to) and new.right is to for old, new in zip(before, after, strict=True))


def _places(candidates: int, finished_rounds: int, rounds: int) -> int:
    """How many go on: the field shrinks by a constant factor, down to the finalists."""
    share_run = min(1.0, finished_rounds / max(1, rounds - 1))
    return max(_FINALISTS, round(candidates * (_FINALISTS / candidates) ** share_run))
