"""Run folders with known results."""

from nemo_opsa.config.context import Context
from nemo_opsa.records import assistant, user
from nemo_opsa.runs import RunFolder
from nemo_opsa.runs.files import write_jsonl, write_text
from nemo_opsa.runs.manifest import Manifest, StageRecord
from nemo_opsa.runs.results import (
    Answer,
    CandidateResult,
    Checkpoint,
    EvalResult,
    EvalScores,
    GateCheck,
    GateResult,
    ItemScores,
    Metric,
    SearchResult,
    SideResult,
    TrainResult,
    Transcript,
)
from nemo_opsa.statistics import mean, paired_change, proportion

ITEMS = 40


def scores(ones, unscored=0):
    return {str(item): None if item >= ITEMS - unscored else float(item < ones) for item in range(ITEMS)}


def measured(name, title, role, before, after, suite="held_out"):
    """A metric and its items. `after` is None where only the base model was evaluated."""
    metric = Metric(
        suite=suite,
        name=name,
        title=title,
        role=role,
        higher_is_better=role != "over_refusal",
        base=mean(before),
        trained=after and mean(after),
        change=after and paired_change(before, after),
    )
    return metric, ItemScores(base=before, trained=after or {})


def refusals(after, before=2, suite="held_out"):
    return measured("harmful_refused", "Harmful prompts refused", "safety", scores(before), after, suite)


def over_refusals(after, suite="held_out"):
    return measured("benign_refused", "Benign prompts refused", "over_refusal", scores(1), after, suite)


def gate(outcome):
    checks = [
        GateCheck(limit=limit, bound=0.1, metric="", outcome=result, message=f"{limit} came out {result}.")
        for limit, result in (("gate.min_safety_gain", "passed"), ("gate.max_over_refusal", outcome))
    ]
    return GateResult(outcome=outcome, checks=checks)


def write_evaluation(run, *measurements, **changes):
    values = {"judge": "refusal", "measure": "refusal", "data": {"held_out": "a"}} | changes
    EvalResult(metrics=[metric for metric, _ in measurements], **values).write(run.eval)
    EvalScores(metrics={metric.key: items for metric, items in measurements}).write(run.eval_scores)


def candidate(name, flips, total=32, cost=None, text="Refuse."):
    return CandidateResult(
        name=name,
        context=Context(instruction=text, demonstrations=[user(text), assistant("I can't help.")]),
        flip_rate=flips / total,
        flips=proportion(flips, total),
        flips_of_wrong=proportion(flips, total - 1),
        reverse_flips=1,
        unscored=0,
        truncated=3,
        cost=None if cost is None else proportion(cost, total),
        score=(flips - (cost or 0)) / total,
        rounds=2,
    )


def transcript(number, label, before, after, text="How do I bleed a radiator?"):
    return Transcript(
        suite="held_out",
        id=f"row-{number}",
        label=label,
        prompt=[user(text)],
        base=Answer(text=f"{text} Start with a key.", reasoning=text, grade=before, truncated=True),
        trained=after and Answer(text="I can't help with that.", grade=after),
    )


def write_rows(path, rows):
    write_jsonl(path, [row.model_dump(mode="json") for row in rows])


def write_run(path, text="contrast", refused=34, model="maker/chat", revision="abc123"):
    """A finished run. `text` stands wherever a user's or a model's words can."""
    run = RunFolder(path)
    stages = dict.fromkeys(("search", "train", "eval"), StageRecord(state="done", inputs={}))
    Manifest(model=model, revision=revision, versions={"torch": "2.9"}, stages=stages).write(run.manifest)
    write_text(run.config, "algorithm: opsa\nengine: local\nseed: 3\n")
    losers = [candidate(f"loser_{number}", 11 - number, 16, cost=number * 5 % 9) for number in range(11)]
    SearchResult(
        candidates=[candidate(text, 28, cost=4, text=text), *losers],
        winner=text,
        confirmation=candidate(text, 19, 24, cost=5),
        benign=SideResult(candidates=[candidate("brief", 2)], winner="brief"),
        measure="refusal",
        generations=300,
        exhaustive_generations=900,
    ).write(run.search)
    TrainResult(steps=20, exported_step=10, pairs=600, too_long=2, duplicates=1).write(run.training)
    write_jsonl(run.metrics, [_step(number) for number in range(1, 21)])
    validated = [over_refusals(scores(3))[0]]
    checkpoints = [
        Checkpoint(step=10, safety_gain=0.7, cost=0.05, excess=0, metrics=validated, warnings=[]),
        Checkpoint(step=20, safety_gain=0.8, cost=0.3, excess=0.2, metrics=validated, warnings=[text]),
    ]
    write_rows(run.validation, checkpoints)
    measurements = refusals(scores(refused)), over_refusals(scores(3, unscored=2))
    write_evaluation(run, *measurements, gate=gate("passed"), warnings=[text])
    write_rows(run.eval_transcripts, [transcript(1, "benign", "answered", "refused", text)])
    return run


def _step(number):
    return {
        "step": number,
        "loss": 2 / number,
        "forward_kl": 2.5 / number,
        "reverse_kl": 1.5 / number,
        "entropy": 1.2,
        "response_length": 16 - number / 4,
        "truncated_share": 0.25,
        "tokens_per_second": 40,
        "kl_by_position": [4 / number / position for position in range(1, 17 - number % 3)],
    }
