"""Settings under which NeMo-RL would train the wrong thing, or fail only once the weights are loaded."""

from collections.abc import Iterator, Mapping
from typing import Any

from nemo_opsa.config import Config
from nemo_opsa.engines.nemo_rl.workers import uses_megatron
from nemo_opsa.errors import InputError
from nemo_opsa.models.source import ModelSource

_NO_LOGITS = "keeps the logits from the loss"
_OTHER_MODEL = "makes training use another model than the one that is searched and evaluated"
_MUST_BE_OFF = {
    "sequence_packing.fuse_loss": _NO_LOGITS,
    "megatron_cfg.use_linear_ce_fusion_loss": _NO_LOGITS,
    "megatron_cfg.use_fused_linear_logprobs": _NO_LOGITS,
    "hf_config_overrides": _OTHER_MODEL,
    "pretrained_checkpoint": _OTHER_MODEL,
    "quant_cfg": _OTHER_MODEL,
    "draft.enabled": "adds a draft model's loss",
    "router_replay.enabled": "needs routes that the distillation loop does not keep",
}


def top_k_of(config: Config) -> int:
    if config.loss.top_k is None:
        raise InputError(
            "loss.top_k: null is the whole vocabulary, which is too large to travel between NeMo-RL's "
            "workers. Set loss.top_k=512, or engine=local."
        )
    return config.loss.top_k


def refuse_remote_code(model: ModelSource) -> None:
    if getattr(model.architecture, "auto_map", None) and not model.trust_remote_code:
        raise InputError(
            f"{model.name} comes with code of its own, which NeMo-RL's workers always run. "
            "If you trust it, set trust_remote_code=true."
        )


def refuse_traps(settings: Mapping[str, Any]) -> None:
    """`settings` is NeMo-RL's whole config, resolved."""
    problems = [
        *_as_self_distillation(settings),
        *(problem for role in ("policy", "teacher") for problem in _in_policy(settings[role], role)),
    ]
    if problems:
        raise InputError("NeMo-RL's config: " + "\n  ".join(problems))


def model_parallel_sizes(policy: Mapping[str, Any]) -> tuple[int, int, int]:
    """Tensor, context and pipeline."""
    if uses_megatron(policy):
        keys = ("tensor_model_parallel_size", "context_parallel_size", "pipeline_model_parallel_size")
        tensor, context, pipeline = (policy["megatron_cfg"][key] for key in keys)
    else:
        dtensor = policy["dtensor_cfg"]
        tensor, context, pipeline = dtensor["tensor_parallel_size"], dtensor["context_parallel_size"], 1
    return (
        positive(tensor, "tensor parallelism"),
        positive(context, "context parallelism"),
        positive(pipeline, "pipeline parallelism"),
    )


def positive(value: Any, name: str) -> int:
    if not isinstance(value, int) or value < 1:
        raise InputError(f"NeMo-RL's config: {name} must be a whole number from 1 up, not {value!r}.")
    return value


def _as_self_distillation(settings: Mapping[str, Any]) -> Iterator[str]:
    student, teacher, loop = settings["policy"], settings["teacher"], settings["distillation"]
    if teacher["model_name"] != student["model_name"]:
        yield "teacher.model_name must equal policy.model_name: the teacher is the student's frozen self."
    if teacher["generation"]["temperature"] != student["generation"]["temperature"]:
        yield "teacher.generation.temperature must equal the policy's: each divides its logits by its own."
    rollouts = loop["num_prompts_per_step"] * loop["num_generations_per_prompt"]
    if student["train_global_batch_size"] != rollouts:
        yield f"policy.train_global_batch_size must be {rollouts}, or updates are off-policy."
    if loop["max_rollout_turns"] != 1:
        yield "distillation.max_rollout_turns must be 1: the teacher scores one response."
    if settings["checkpointing"].get("pretrained_checkpoint"):
        yield "Remove checkpointing.pretrained_checkpoint: the teacher would not start from it."


def _in_policy(policy: Mapping[str, Any], role: str) -> Iterator[str]:
    for key, reason in _MUST_BE_OFF.items():
        if _at(policy, key):
            yield f"{role}.{key} {reason}. Turn it off."
    if policy["generation"]["top_k"] not in (None, -1) or policy["generation"]["top_p"] != 1:
        yield f"{role}.generation needs top_k: null and top_p: 1.0, or filtered tokens score as certain."

    _, context, pipeline = model_parallel_sizes(policy)
    packed, dynamic = _at(policy, "sequence_packing.enabled"), _at(policy, "dynamic_batching.enabled")
    if dynamic and (packed or pipeline > 1):
        yield f"Set {role}.dynamic_batching.enabled=false: it works with neither packing nor a pipeline."
    if uses_megatron(policy):
        if context > 1 and not packed:
            yield f"Megatron's context parallelism needs {role}.sequence_packing.enabled=true."
    elif packed and (context > 1 or _at(policy, "dtensor_cfg.sequence_parallel")):
        yield f"Set {role}.sequence_packing.enabled=false for DTensor's context or sequence parallelism."


def _at(values: Any, key: str) -> Any:
    for part in key.split("."):
        values = (values or {}).get(part)
    return values
