"""Per-token losses, as pure tensor functions. They travel to NeMo-RL's workers, so they import only torch."""

from nemo_opsa.objectives.divergence import kl, mixed_kl, on_support, restrict
from nemo_opsa.objectives.losses import CrossEntropy, MixedKL, Objective, SampledReverseKL

__all__ = [
    "CrossEntropy",
    "MixedKL",
    "Objective",
    "SampledReverseKL",
    "kl",
    "mixed_kl",
    "on_support",
    "restrict",
]
