"""NeMo-RL's rollouts need an environment. Ours ends each after one turn, and gives no reward."""

from typing import Any

import ray
import torch
from nemo_rl.environments.interfaces import EnvironmentInterface, EnvironmentReturn


@ray.remote
class OneTurnEnvironment(EnvironmentInterface):
    def __init__(self, config: dict[str, Any]) -> None:
        pass

    def step(self, message_log_batch: list[Any], metadata: list[Any]) -> EnvironmentReturn:
        size = len(message_log_batch)
        return EnvironmentReturn(
            observations=[{"role": "environment", "content": ""}] * size,
            metadata=[None] * size,
            next_stop_strings=[None] * size,
            rewards=torch.zeros(size),
            terminateds=torch.ones(size, dtype=torch.bool),
            answers=None,
        )

    def global_post_process_and_metrics(self, batch: Any) -> tuple[Any, dict[str, Any]]:
        return batch, {}
