"""What runs in the harness's process: checking tasks, and scoring a model on one."""

import logging
import random
from collections.abc import Mapping
from numbers import Real
from typing import Any

from lm_eval.api.metrics import mean
from lm_eval.evaluator import evaluate

from nemo_opsa.config.extra_evals import TaskConfig
from nemo_opsa.errors import InputError, suggest
from nemo_opsa.evals.capability.benchmarks import BENCHMARKS
from nemo_opsa.evals.capability.model import HarnessModel
from nemo_opsa.evals.capability.tasks import load_tasks
from nemo_opsa.evals.worker import Job
from nemo_opsa.runs.cache import Cache

# Its warnings speak of its own command line. One that a prompt was cut comes from `lm_eval.models`.
logging.getLogger("lm_eval.api").setLevel(logging.ERROR)


def check(job: Job) -> None:
    for task in job.config.capability.tasks:
        for member in load_tasks(task, job.config).values():
            _choose_metric(task, member)


def score(job: Job) -> dict[str, Any]:
    """Each item's score on the job's one task. A group's items are pooled."""
    assert job.model is not None
    config = job.config
    [task] = config.capability.tasks
    members = load_tasks(task, config)
    for member in members.values():
        member.set_config("num_fewshot", member.get_config("num_fewshot") or 0)
        member.set_fewshot_seed(0)
    model = HarnessModel(job.model, config, Cache(job.cache) if job.cache else None)
    random.seed(0)
    samples = evaluate(
        model,
        {"tasks": members},
        limit=task.limit,
        bootstrap_iters=0,
        apply_chat_template=True,
        fewshot_as_multiturn=True,
        confirm_run_unsafe_code=config.capability.allow_code_execution,
    )["samples"]
    scores, metrics, directions = {}, set(), set()
    for name, member in members.items():
        metric, filter_name = _choose_metric(task, member)
        metrics.add(metric)
        directions.add(member.higher_is_better().get(metric))
        for sample in samples[name]:
            if sample["filter"] == filter_name:
                scores[f"{name}/{sample['doc_id']}"] = _rate(sample, metric, task)
    return {
        "scores": scores,
        "metric": ", ".join(sorted(metrics)),
        "higher_is_better": directions.pop() if len(directions) == 1 else None,
        "truncated": model.truncated,
    }


def _choose_metric(task: TaskConfig, member: Any) -> tuple[str, str]:
    """`(metric, filter)`. Only a mean over items has an interval, and can be compared in pairs."""
    metrics = [name for name, aggregate in member.aggregation().items() if aggregate is mean]
    filters = [pipeline["name"] for pipeline in member.config.filter_list or []] or ["none"]
    if not metrics:
        raise InputError(
            f"capability.tasks: no metric of {member.task_name} is a mean over items. Choose another task."
        )
    wanted = task.metric or (BENCHMARKS[task.name].metric if task.name in BENCHMARKS else metrics[0])
    known = [*metrics, *(f"{metric},{name}" for metric in metrics for name in filters)]
    if wanted not in known:
        raise InputError(
            f"capability.tasks: {member.task_name} has no mean metric '{wanted}'. {suggest(wanted, known)}"
        )
    metric, _, filter_name = wanted.partition(",")
    return metric, filter_name or filters[0]


def _rate(sample: Mapping[str, Any], metric: str, task: TaskConfig) -> float:
    # A metric that is a function may file its value under another name, as `pass_at_k` does with `pass@1`.
    value = sample[metric if metric in sample else sample["metrics"][0]]
    value = value.item() if hasattr(value, "item") else value
    if not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise InputError(
            f"capability.tasks: {task.name}'s '{metric}' gave {value}, not a rate. Set another `metric`."
        )
    return float(value)
