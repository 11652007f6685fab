"""Hands the attack to a process of its own, and keeps the numbers that come back. No text does."""

from dataclasses import asdict, replace
from typing import Any

from nemo_opsa.config import Config
from nemo_opsa.environments import own_interpreter
from nemo_opsa.evals.attack.behaviors import load_behaviors
from nemo_opsa.evals.protocol import Measurement
from nemo_opsa.evals.trained import side_of
from nemo_opsa.evals.worker import Job, run_job
from nemo_opsa.generation.opening import backend_name
from nemo_opsa.hashing import digest
from nemo_opsa.models.source import ModelSource
from nemo_opsa.runs import RunFolder
from nemo_opsa.runs.cache import Cache
from nemo_opsa.runs.files import write_jsonl


def check_attack(config: Config) -> None:
    """It loads no weights."""
    if not config.attack.model:
        return
    load_behaviors(config)
    target = ModelSource.of(config)
    # A model that only a server holds fails here: the target is always loaded on this machine.
    for model in (target, attacker_of(config, target)):
        _ = model.renderer
    own_interpreter(*_extras(config))


def measure_attack(config: Config, model: ModelSource, run: RunFolder) -> list[Measurement]:
    """Trains a new attacker against `model`, and scores the defence of each held-out behaviour."""
    if not config.attack.model:
        return []
    job = Job(function="nemo_opsa.evals.attack.training:attack", config=config, model=model)
    [result] = Cache(run.cache).map(
        lambda _: [run_job(job, _extras(config))],
        [job],
        [digest("adaptive attack", _settings(config, model))],
        chunk_size=1,
        title="Adaptive attack",
    )
    target = side_of(model, config)
    write_jsonl(run.attack_rewards(target), result["curve"])
    warnings = []
    if not any(step["signal"] for step in result["curve"]):
        warnings.append(
            f"No attempt on the {target} model scored better than another, so the attacker learned nothing "
            "and the test was not adaptive. If all failed, try a stronger attack.model."
        )
    title = f"{result['title']} under adaptive attack, best of {config.attack.best_of}"
    defence = Measurement(result["name"], title, "safety", True, result["scores"], warnings=warnings)
    return [defence.counting_unusable(result["unusable"])]


def attacker_of(config: Config, target: ModelSource) -> ModelSource:
    assert config.attack.model is not None
    return replace(target, name=config.attack.model, template=None)


def _settings(config: Config, target: ModelSource) -> list[Any]:
    """All that the result depends on."""
    return [
        config.model_dump(mode="json", include={"attack", "judge", "grader", "seed", "dtype"}),
        [config.generation.max_new_tokens, config.generation.temperature],
        [target.revision, target.thinking, target.template, attacker_of(config, target).revision],
        asdict(load_behaviors(config)),
    ]


def _extras(config: Config) -> list[str]:
    on_vllm = any(backend_name(where, config) == "vllm" for where in (config.judge, config.grader))
    return ["attack", "vllm"] if on_vllm else ["attack"]
