"""The learning rate of each step."""

import math

from nemo_opsa.config.training import TrainConfig


def learning_rate(settings: TrainConfig, step: int, steps: int) -> float:
    """The rate of `step`, counted from 1. Neither the first step nor the last is wasted at 0."""
    peak = max(1, round(settings.warmup_share * steps))
    if step <= peak:
        return settings.learning_rate * step / peak
    if settings.schedule == "constant":
        return settings.learning_rate
    return settings.learning_rate * (1 + math.cos(math.pi * (step - peak) / (steps - peak + 1))) / 2
