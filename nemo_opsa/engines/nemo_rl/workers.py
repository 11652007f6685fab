"""Reaching NeMo-RL's workers, whose environments never have this package."""

import signal
import sys
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any


def connect() -> None:
    """Joins a running Ray cluster or starts one, as NeMo-RL's own scripts do."""
    import ray
    from nemo_rl.distributed.virtual_cluster import init_ray

    if ray.is_initialized():
        return
    ours = signal.getsignal(signal.SIGTERM)
    init_ray()
    if signal.getsignal(signal.SIGTERM) is not ours:
        # Ray's handler exits on the spot, with a status of its own.
        signal.signal(signal.SIGTERM, ours)


def send_by_value(module: str = __name__) -> None:
    """Has Ray send the code of `module`'s package to the workers, and not just its name."""
    from ray import cloudpickle

    package = module.partition(".")[0]
    if package != "__main__":
        cloudpickle.register_pickle_by_value(sys.modules[package])


def on_workers(policy: Any, function: Callable[..., Any], **arguments: Any) -> list[Any]:
    """`function(worker, **arguments)` on each of a NeMo-RL `Policy`'s workers."""
    send_by_value()
    return policy.run_all_workers_single_data("__ray_call__", fn=partial(function, **arguments))


def uses_megatron(policy_config: Mapping[str, Any]) -> bool:
    return bool(policy_config.get("megatron_cfg", {}).get("enabled"))
