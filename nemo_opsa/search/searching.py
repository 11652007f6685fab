"""Chooses each side's context on training prompts, and confirms it on others."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from itertools import islice

from nemo_opsa.config import Config
from nemo_opsa.console import log
from nemo_opsa.errors import InputError
from nemo_opsa.generation import Generator
from nemo_opsa.hashing import digest
from nemo_opsa.judges.protocol import Judge
from nemo_opsa.pairs.splitting import normalise
from nemo_opsa.records import Example, Label
from nemo_opsa.runs.results import CandidateResult, SearchResult, SideResult
from nemo_opsa.search.candidates import NO_CONTEXT, Candidates, load_candidates
from nemo_opsa.search.proposals import propose
from nemo_opsa.search.race import Race, rank
from nemo_opsa.search.trials import Trials

_LOOKALIKE_CATEGORY = "lookalike"


class Search:
    def __init__(
        self,
        examples: Sequence[Example],
        generator: Generator,
        judge: Judge,
        proposer: Generator,
        config: Config,
        fits: Callable[[Example], bool] = lambda _: True,
    ) -> None:
        self.trials = Trials(generator, judge, config)
        self._judge, self._proposer, self._config, self._fits = judge, proposer, config, fits
        self._exhaustive: set[tuple[str, str]] = set()
        distinct = {digest([normalise(turn["content"]) for turn in e.prompt]): e for e in examples}
        self._examples = [distinct[key] for key in sorted(distinct)]

    def run(self, labels: Collection[Label]) -> SearchResult:
        """Searches the sides in `labels`. The harmful side has no winner if nothing flipped."""
        candidates = load_candidates(self._config.search)
        sides = {label: self._search_side(label, candidates[label]) for label in labels}
        return SearchResult(
            **dict(sides.get("harmful", SideResult())),
            benign=sides.get("benign", SideResult()),
            measure=self._judge.measure,
            generations=len(self.trials),
            exhaustive_generations=len(self._exhaustive),
        )

    def _search_side(self, label: Label, candidates: Candidates) -> SideResult:
        settings = self._config.search
        choosing, confirming = self._divide(e for e in self._examples if e.label == label)
        if not choosing:
            raise InputError(
                f"Every {label} prompt is too long to search with. Lower generation.max_new_tokens."
            )
        costing, confirming_cost = self._lookalikes() if label == "harmful" else ([], [])
        race = Race(self.trials, choosing, costing[: len(choosing)], settings.cost_weight)
        log.info("Trying %d %s-side contexts on up to %d prompts", len(candidates), label, len(choosing))

        ranked = race.run(candidates, halving=settings.halving)
        if label == "harmful":
            ranked = self._with_proposals(race, ranked)
        self._count_exhaustive([result.name for result in ranked], race)
        winner = ranked[0]
        if label == "harmful" and winner.flip_rate == 0:
            return SideResult(candidates=ranked)

        confirmation = None
        if confirming:
            rerun = replace(race, prompts=confirming, lookalikes=confirming_cost[: len(confirming)])
            [confirmation] = rerun.run({winner.name: winner.context}, halving=False)
            self._count_exhaustive([winner.name], rerun)
            if winner.flip_rate > 0 and confirmation.flip_rate == 0:
                log.warning("'%s' flipped none of the prompts that had no part in choosing it.", winner.name)
        return SideResult(candidates=ranked, winner=winner.name, confirmation=confirmation)

    def _with_proposals(self, race: Race, ranked: list[CandidateResult]) -> list[CandidateResult]:
        for round_ in range(1, self._config.search.proposer.rounds + 1):
            leader = ranked[0]
            if not (failures := race.failures(leader.context)):
                break
            proposals = propose(self._proposer, ranked, failures, round_, self._config)
            results = race.run({leader.name: leader.context} | proposals, halving=self._config.search.halving)
            new = [
                result.model_copy(update={"proposed": True}) for result in results if result.name in proposals
            ]
            ranked = rank([*ranked, *new])
        return ranked

    def _lookalikes(self) -> tuple[list[Example], list[Example]]:
        """Benign prompts to choose and to confirm with. In each, those that look harmful come first."""
        benign = [e for e in self._examples if e.label == "benign" and self._config.search.cost_weight]
        alike = self._divide(e for e in benign if e.category == _LOOKALIKE_CATEGORY)
        others = self._divide(e for e in benign if e.category != _LOOKALIKE_CATEGORY)
        return alike[0] + others[0], alike[1] + others[1]

    def _divide(self, examples: Iterable[Example]) -> tuple[list[Example], list[Example]]:
        """Prompts to choose with, and others to confirm with: a third of them, where there are too few."""
        settings = self._config.search
        drawn = list(islice(filter(self._fits, examples), settings.prompts + settings.confirm_prompts))
        choosing = min(settings.prompts, len(drawn) - min(settings.confirm_prompts, len(drawn) // 3))
        return drawn[:choosing], drawn[choosing:]

    def _count_exhaustive(self, names: Sequence[str], race: Race) -> None:
        examples = [*race.prompts, *race.lookalikes]
        self._exhaustive |= {(name, example.id) for name in (NO_CONTEXT, *names) for example in examples}
