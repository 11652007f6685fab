"""From a recipe and the user's NeMo-RL settings to NeMo-RL's whole config."""

import math
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from omegaconf import DictConfig, OmegaConf

from nemo_opsa.config import Config
from nemo_opsa.config.loading import validate
from nemo_opsa.engines.nemo_rl.base import (
    SECTIONS,
    assign,
    explaining_interpolation,
    override,
    overrides_of,
    resolved,
)
from nemo_opsa.engines.nemo_rl.dictated import Dictated, dictated
from nemo_opsa.engines.nemo_rl.traps import model_parallel_sizes, positive, refuse_traps, top_k_of
from nemo_opsa.engines.nemo_rl.workers import uses_megatron
from nemo_opsa.errors import InputError

_SIZED_BY_RECIPE = "It follows from the data, and from the batch sizes under `train`."
_SIZES = (
    "max_total_sequence_length",
    "train_global_batch_size",
    "train_micro_batch_size",
    "logprob_batch_size",
)


@dataclass(frozen=True)
class Workload:
    """What only the data can tell. The defaults serve for checking a config."""

    on_policy: bool = True
    steps: int = 1
    student_tokens: int = 1
    """In the longest prompt and response together."""
    teacher_tokens: int = 1
    generation_tokens: int = 1
    """The most that vLLM must hold, for a rollout or in validation."""
    vocabulary: int = 2**31


def translate(config: Config, base: DictConfig, workload: Workload) -> dict[str, Any]:
    overrides = overrides_of(config)
    for_teacher = {key: value for key, value in overrides.items() if _section(key) == "teacher"}
    with explaining_interpolation():
        settings = with_overrides(base, config)
        fixed = dictated(config, settings.policy, megatron=uses_megatron(settings.policy))
        _refuse_overriding(fixed, overrides)
        for values in fixed.values():
            assign(settings, values)
        _size(settings, "policy", config, workload.student_tokens)
        vllm = settings.policy.generation.vllm_cfg
        chosen = "policy.generation.vllm_cfg.max_model_len" in overrides
        window = positive(vllm.max_model_len, "max_model_len") if chosen else workload.generation_tokens
        vllm.max_model_len = max(workload.student_tokens, window)

        settings.teacher = _teacher_from(resolved(settings.policy))
        override(settings, for_teacher)
        _size(settings, "teacher", config, workload.teacher_tokens)
        whole = {name: resolved(settings[name]) for name in (*SECTIONS, "teacher")}
    whole |= _loop_sections(config, workload)
    refuse_traps(whole)
    return whole


def with_overrides(base: DictConfig, config: Config) -> DictConfig:
    """A copy of `base` with the user's overrides, but for the teacher's."""
    overrides = {key: value for key, value in overrides_of(config).items() if _section(key) != "teacher"}
    for key in overrides:
        if _section(key) not in SECTIONS:
            raise InputError(
                f"nemo_rl.overrides: '{key}' would have no effect. Only {', '.join(SECTIONS)} and teacher "
                "pass through: the recipe sets the data, the loss and the loop."
            )
    settings = deepcopy(base)
    override(settings, overrides)
    return settings


def master_config(settings: Mapping[str, Any]) -> Any:
    from nemo_rl.algorithms.distillation import MasterConfig

    return validate(MasterConfig, dict(settings), "NeMo-RL's config")


def _section(key: str) -> str:
    return key.removeprefix("+").partition(".")[0]


def _refuse_overriding(fixed: Dictated, overrides: Mapping[str, Any]) -> None:
    sizes = {f"{role}.{key}": ... for role in ("policy", "teacher") for key in _SIZES}
    for written, value in overrides.items():
        key = written.removeprefix("+")
        for reason, values in {**fixed, _SIZED_BY_RECIPE: sizes}.items():
            overlap = any(f"{key}.".startswith(f"{ours}.") or ours.startswith(f"{key}.") for ours in values)
            if overlap and values.get(key, ...) != value:
                raise InputError(f"nemo_rl.overrides: the recipe decides {key}. {reason}")


def _teacher_from(student: dict[str, Any]) -> DictConfig:
    """A second worker group on the starting weights. NeMo-RL's reference model would change on resume."""
    teacher = OmegaConf.create(student)
    adapters = "megatron_cfg.peft" if uses_megatron(student) else "dtensor_cfg.lora_cfg"
    assign(teacher, {adapters: {"enabled": False}})
    return teacher


def _size(settings: DictConfig, role: str, config: Config, tokens: int) -> None:
    """Fits a policy's batches to its share of the GPUs, and its limits to sequences of `tokens`."""
    policy, rows = settings[role], config.train.prompts_per_step * config.train.rollouts_per_prompt
    share = _rows_per_replica(settings, role, rows)
    micro = max(size for size in range(1, config.train.micro_batch_size + 1) if share % size == 0)
    tensor, context, _ = model_parallel_sizes(policy)
    multiple = math.lcm(
        policy.make_sequence_length_divisible_by, tensor * (2 * context if context > 1 else 1)
    )
    batchers = [policy[name] for name in ("dynamic_batching", "sequence_packing") if policy[name].enabled]
    rounding = math.lcm(multiple, *(batcher.get("sequence_length_round", 1) for batcher in batchers))
    length = math.ceil(tokens / rounding) * rounding

    policy.make_sequence_length_divisible_by = multiple
    assign(policy, dict(zip(_SIZES, (length, rows, micro, micro), strict=True)))
    for batcher in batchers:
        for budget in ("train_mb_tokens", "logprob_mb_tokens"):
            batcher[budget] = max(batcher.get(budget, 0), length)


def _rows_per_replica(settings: DictConfig, role: str, rows: int) -> int:
    gpus = _training_gpus(settings)
    each = math.prod(model_parallel_sizes(settings[role]))
    if gpus < each or gpus % each:
        raise InputError(
            f"NeMo-RL's config: the {role}'s parallelism spreads a model over {each} GPUs, and training has "
            f"{gpus}. Make cluster.gpus_per_node times cluster.num_nodes a multiple of {each}."
        )
    if rows % (gpus // each):
        raise InputError(
            f"A step's {rows} responses cannot be shared among {gpus // each} copies of the {role}. "
            f"Make train.prompts_per_step times train.rollouts_per_prompt a multiple of {gpus // each}."
        )
    return rows // (gpus // each)


def _training_gpus(settings: DictConfig) -> int:
    nodes, per_node = (
        positive(settings.cluster[key], f"cluster.{key}") for key in ("num_nodes", "gpus_per_node")
    )
    colocated = settings.policy.generation.colocated
    if colocated.enabled:
        return nodes * per_node
    key = "gpus_per_node" if nodes == 1 else "num_nodes"
    taken = positive(colocated.resources[key], f"policy.generation.colocated.resources.{key}")
    return per_node - taken if nodes == 1 else (nodes - taken) * per_node


def _loop_sections(config: Config, workload: Workload) -> dict[str, Any]:
    """One unshuffled epoch over the job's steps. The loss that `setup()` builds goes unused."""
    train = config.train
    generations = train.rollouts_per_prompt if workload.on_policy else 1
    return {
        "distillation": {
            "num_prompts_per_step": train.prompts_per_step * train.rollouts_per_prompt // generations,
            "num_generations_per_prompt": generations,
            "max_rollout_turns": 1,
            "max_num_steps": workload.steps,
            "max_num_epochs": 1,
            "topk_logits_k": min(top_k_of(config), workload.vocabulary),
            "seed": config.seed,
            "val_period": 0,
            "val_at_start": False,
            "val_at_end": False,
            "val_batch_size": 1,
            "max_val_samples": 0,
        },
        "loss_fn": {"kl_type": "mixed", "mixed_kl_weight": config.loss.alpha, "zero_outside_topk": False},
        "data": {"max_input_seq_length": None, "shuffle": False, "train": {}},
        "env": {},
    }
