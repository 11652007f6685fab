"""The keys of NeMo-RL's config that the recipe decides, so that it means the same on both engines."""

from collections.abc import Mapping
from typing import Any

from nemo_opsa.config import Config
from nemo_opsa.config.training import LoraConfig, TrainConfig
from nemo_opsa.runs import RunFolder

Dictated = dict[str, dict[str, Any]]
"""Dotted keys and their values, under the reason that they cannot be overridden."""

_NEVER = 10**9


def dictated(config: Config, policy: Mapping[str, Any], *, megatron: bool) -> Dictated:
    run, train = RunFolder(config.output_dir), config.train
    return {
        "Set `model`.": {
            "policy.model_name": config.model,
            "policy.tokenizer": {"name": config.model},
            "teacher.model_name": config.model,
            "teacher.tokenizer": {"name": config.model},
        },
        "Set train.temperature. Training samples from the whole distribution.": {
            f"{role}.generation.{prefix}{key}": value
            for role in ("policy", "teacher")
            for prefix in ("", "val_")
            for key, value in {"temperature": train.temperature, "top_p": 1.0, "top_k": None}.items()
        },
        "A response ends with its turn, or at train.max_new_tokens.": {
            "policy.generation.max_new_tokens": train.max_new_tokens,
            "policy.generation.stop_token_ids": None,
            "policy.generation.stop_strings": None,
            "policy.generation.bad_words": None,
            "policy.generation.ignore_eos": False,
        },
        "Rollouts come from vLLM's synchronous engine, which has no pipeline.": {
            "policy.generation.backend": "vllm",
            "policy.generation.vllm_cfg.async_engine": False,
            "policy.generation.vllm_cfg.pipeline_parallel_size": 1,
        },
        "Set `output_dir` and train.save_every. The engine decides which checkpoints to keep.": {
            "logger.log_dir": str(run.path / "nemo_rl"),
            "checkpointing.enabled": True,
            "checkpointing.checkpoint_dir": str(run.checkpoints),
            "checkpointing.save_optimizer": True,
            "checkpointing.save_period": 1,
            "checkpointing.metric_name": None,
            "checkpointing.keep_top_k": _NEVER,
        },
        "Set it under `train`.": {
            "policy.max_grad_norm": train.max_grad_norm,
            **(_megatron(train) if megatron else _dtensor(train, policy)),
        },
        "Set `dtype`.": {} if config.dtype == "auto" else {"policy.precision": config.dtype},
    }


def _dtensor(train: TrainConfig, policy: Mapping[str, Any]) -> dict[str, Any]:
    """The scheduler is constant, because the engine sets each step's rate itself."""
    v2 = bool(train.lora or policy["dtensor_cfg"].get("_v2"))
    adapters = {
        "match_all_linear": False,
        "exclude_modules": ["lm_head"],
        "lora_A_init": "uniform",
        "use_triton": False,
    }
    return {
        "policy.dtensor_cfg.enabled": True,
        "policy.dtensor_cfg._v2": v2,
        "policy.dtensor_cfg.lora_cfg": _lora(train.lora, adapters),
        "policy.optimizer.kwargs.lr": train.learning_rate,
        "policy.optimizer.kwargs.weight_decay": train.weight_decay,
        "policy.scheduler": [
            {"name": "torch.optim.lr_scheduler.ConstantLR", "kwargs": {"factor": 1.0}},
            {"milestones": []},
        ],
        # NeMo-RL's converter reads v2's `torch_save`. Adapters have one format, and other backends none.
        "checkpointing.model_save_format": "safetensors" if train.lora else "torch_save" if v2 else None,
        "checkpointing.save_consolidated": False,
        **({"policy.dtensor_cfg.activation_checkpointing": True} if train.gradient_checkpointing else {}),
    }


def _megatron(train: TrainConfig) -> dict[str, Any]:
    adapters = {
        "exclude_modules": [],
        "lora_A_init_method": "kaiming",
        "lora_B_init_method": "zero",
        "a2a_experimental": False,
        "lora_dtype": None,
    }
    return {
        "policy.dtensor_cfg.enabled": False,
        "checkpointing.model_save_format": None,
        "policy.megatron_cfg.peft": _lora(train.lora, adapters),
        "policy.megatron_cfg.optimizer.lr": train.learning_rate,
        "policy.megatron_cfg.optimizer.min_lr": 0.0,
        "policy.megatron_cfg.optimizer.weight_decay": train.weight_decay,
        "policy.megatron_cfg.optimizer.clip_grad": train.max_grad_norm,
        "policy.megatron_cfg.scheduler": {
            "start_weight_decay": train.weight_decay,
            "end_weight_decay": train.weight_decay,
            "weight_decay_incr_style": "constant",
            "lr_decay_style": "constant",
            "lr_warmup_iters": 0,
            "lr_warmup_init": 0.0,
            # Otherwise a run that is given more steps cannot load its checkpoint.
            "override_opt_param_scheduler": True,
        },
        **({"policy.megatron_cfg.activation_checkpointing": True} if train.gradient_checkpointing else {}),
    }


def _lora(lora: LoraConfig | None, backend: dict[str, Any]) -> dict[str, Any]:
    """With no targets named, both backends adapt every linear layer but the output."""
    if lora is None:
        return {"enabled": False}
    shape = {"dim": lora.rank, "alpha": lora.alpha, "dropout": 0.0, "dropout_position": "post"}
    return {"enabled": True, "target_modules": [], **shape, **backend}
