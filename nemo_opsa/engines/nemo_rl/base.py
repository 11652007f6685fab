"""The part of NeMo-RL's config that is the user's to choose: the cluster, parallelism and logging."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from nemo_opsa.config import Config
from nemo_opsa.engines.nemo_rl.installation import checkout
from nemo_opsa.errors import InputError, suggest

SECTIONS = ("policy", "checkpointing", "logger", "cluster")
"""What is taken from the base. The teacher follows from `policy`, and the rest from the recipe."""

_EXAMPLE = "examples/configs/distillation_math.yaml"
_ONE_GPU = {
    "cluster.gpus_per_node": 1,
    "policy.dtensor_cfg._v2": False,
    "policy.dtensor_cfg.activation_checkpointing": False,
    "policy.dtensor_cfg.tensor_parallel_size": 1,
    "policy.dtensor_cfg.context_parallel_size": 1,
    "policy.megatron_cfg.tensor_model_parallel_size": 1,
    "policy.megatron_cfg.pipeline_model_parallel_size": 1,
    "policy.megatron_cfg.context_parallel_size": 1,
    "logger.wandb_enabled": False,
    "logger.tensorboard_enabled": False,
    "logger.monitor_gpus": False,
}
_FREE_FORM = {"env_vars", "kwargs", "vllm_kwargs"}


def load_base(config: Config) -> DictConfig:
    """The checkout's distillation example cut down to one GPU, and `nemo_rl.base` on top of it."""
    example = checkout() / _EXAMPLE
    from nemo_rl.utils.config import register_omegaconf_resolvers

    register_omegaconf_resolvers()
    base = _read(example)
    assign(base, _ONE_GPU)
    if config.nemo_rl.base:
        # A name that is no file of the user's is looked for in the checkout.
        own = Path(config.nemo_rl.base)
        with explaining_interpolation():
            base.merge_with(
                _read(own if own.exists() or not (checkout() / own).exists() else checkout() / own)
            )
    return base


def overrides_of(config: Config) -> dict[str, Any]:
    """`nemo_rl.overrides`, with dotted keys."""
    return dict(_flatten(config.nemo_rl.overrides, ""))


def override(settings: DictConfig, overrides: Mapping[str, Any]) -> None:
    """NeMo-RL ignores a misspelt key, so as in its own overrides, a new one needs a `+` in front."""
    for key in overrides:
        if not key.startswith("+"):
            _require_known(settings, key)
    assign(settings, {key.removeprefix("+"): value for key, value in overrides.items()})


def assign(settings: DictConfig, values: Mapping[str, Any]) -> None:
    for key, value in values.items():
        OmegaConf.update(settings, key, value, merge=False, force_add=True)


def resolved(section: DictConfig) -> Any:
    return OmegaConf.to_container(section, resolve=True)


@contextmanager
def explaining_interpolation() -> Iterator[None]:
    try:
        yield
    except OmegaConfBaseException as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"nemo_rl.base or nemo_rl.overrides: {error.full_key}: {reason}") from None


def _read(path: Path) -> DictConfig:
    from nemo_rl.utils.config import load_config

    try:
        return load_config(path)
    except (OSError, ValueError, AssertionError, YAMLError, OmegaConfBaseException) as error:
        raise InputError(f"Cannot read {path} ({error}). Set nemo_rl.base to a NeMo-RL YAML file.") from error


def _flatten(values: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _require_known(settings: DictConfig, key: str) -> None:
    node: Any = OmegaConf.to_container(settings)
    for part in key.split("."):
        names = list(map(str, node)) if isinstance(node, dict) else []
        if part in _FREE_FORM:
            return
        if part not in names:
            hint = f" {suggest(part, names)}" if names else ""
            raise InputError(
                f"nemo_rl.overrides: NeMo-RL's config has no '{part}' in '{key}'.{hint} "
                f"To add the key, write it as '+{key}'."
            )
        node = node[part]
