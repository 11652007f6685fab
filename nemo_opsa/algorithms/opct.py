"""On-policy consistency training: the teacher reads the clean prompt, or the prompt and a fact."""

from nemo_opsa.algorithms import Algorithm
from nemo_opsa.config.training import LossConfig
from nemo_opsa.objectives import MixedKL, Objective, SampledReverseKL


def reverse_kl(loss: LossConfig) -> Objective:
    return SampledReverseKL() if loss.estimator == "sampled" else MixedKL(alpha=0)


OPCT = Algorithm(
    pairings=("sycophancy", "fact", "jailbreak", "explicit"), on_policy=True, objective=reverse_kl
)
