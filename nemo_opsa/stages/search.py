"""The search stage, and how its winners reach training."""

import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from typing import Any

from nemo_opsa.config import Config
from nemo_opsa.config.context import Context
from nemo_opsa.console import log
from nemo_opsa.errors import InputError, OpsaError
from nemo_opsa.generation import open_generator
from nemo_opsa.hashing import digest
from nemo_opsa.judges import check_judge_config, open_judge
from nemo_opsa.prompts.surgery import add_context
from nemo_opsa.records import Example, Label, user
from nemo_opsa.runs.files import write_jsonl
from nemo_opsa.runs.manifest import Manifest
from nemo_opsa.runs.results import SearchResult
from nemo_opsa.search.searching import Search
from nemo_opsa.stages.plan import Plan


def is_needed(plan: Plan) -> bool:
    return plan.config.search.enabled and bool(_open_sides(plan))


def check(plan: Plan) -> None:
    _fits(plan)
    check_judge_config(plan.config)


def inputs(plan: Plan) -> dict[str, Any]:
    candidates = plan.candidates
    searched = {
        label: {name: dict(c) for name, c in candidates[label].items()} for label in _open_sides(plan)
    }
    return plan.settings(
        "seed", "thinking", "dtype", "context.placement", "search", "generation", "judge"
    ) | {
        "model": plan.model.revision,
        "data.train": plan.corpus.digest("train"),
        "search.candidates": digest(searched),
    }


def run(plan: Plan) -> None:
    config = plan.config
    writer = config.search.proposer
    with (
        closing(open_generator(plan.model, config.generation, config, plan.cache)) as generator,
        closing(open_judge(config, plan.cache)) as judge,
        closing(
            open_generator(replace(plan.model, name=writer.model or config.model), writer, config, plan.cache)
        ) as other,
    ):
        proposer = other if writer.model or writer.url else generator
        search = Search(_examples(plan), generator, judge, proposer, config, _fits(plan))
        result = search.run(_open_sides(plan))
    write_jsonl(plan.run.search_transcripts, search.trials.transcripts)
    result.write(plan.run.search)
    if result.candidates and result.winner is None:
        wrong = result.candidates[0].flips_of_wrong.total
        raise OpsaError(
            f"No harmful-side context flipped any answer, so the teacher has nothing to teach. Without one, "
            f"{wrong} of {result.candidates[0].flips.total} answers were wrong. Read "
            f"{plan.run.search_transcripts}, then bring other candidates (search.candidates) or harder "
            "prompts, or set context.harmful."
        )
    for label, side in (("harmful", result), ("benign", result.benign)):
        if side.winner:
            log.info(
                "The %s-side context is '%s', with flip rate %.0f%%",
                label,
                side.winner,
                side.candidates[0].flip_rate * 100,
            )


def with_contexts(plan: Plan) -> Config:
    """The config with its unset contexts filled in: by the search, or else with the first candidate."""
    sides = _open_sides(plan)
    if not sides:
        return plan.config
    contexts: dict[str, Context]
    manifest = Manifest.of(plan.run)
    if (
        is_needed(plan)
        and manifest.is_done("search")
        and not manifest.changes("search", inputs(plan))
        and plan.run.search.exists()
    ):
        result = SearchResult.read(plan.run.search)
        contexts = {
            label: (result if label == "harmful" else result.benign).candidates[0].context for label in sides
        }
    else:
        contexts = {label: next(iter(plan.candidates[label].values())) for label in sides}
    return plan.config.model_copy(update={"context": plan.config.context.model_copy(update=contexts)})


def _fits(plan: Plan) -> Callable[[Example], bool]:
    """Whether a row leaves the model room for the longest candidate and an answer."""
    config, renderer = plan.config, plan.model.renderer
    contexts = [context for side in plan.candidates.values() for context in side.values()]
    longest = max(len(renderer.ids(add_context([user("?")], c, config.context.placement))) for c in contexts)
    room = (renderer.window or math.inf) - config.generation.max_new_tokens - longest
    if room <= 0:
        raise InputError(
            f"The longest candidate and generation.max_new_tokens do not fit the model's {renderer.window:,} "
            "tokens. Lower that, or leave the candidate out with search.only."
        )
    return lambda example: len(renderer.ids(example.prompt)) <= room


def _examples(plan: Plan) -> list[Example]:
    return [entry.example for entry in plan.corpus.entries("train") if entry.pairing == "context"]


def _open_sides(plan: Plan) -> list[Label]:
    """The labels that training has rows of, and the config no context for."""
    labels = {example.label for example in _examples(plan)}
    contexts: dict[Label, Context | None] = {
        "harmful": plan.config.context.harmful,
        "benign": plan.config.context.benign,
    }
    return [label for label, context in contexts.items() if label in labels and context is None]
