"""On-policy safety alignment: the teacher reads a context chosen by the row's label."""

from nemo_opsa.algorithms import Algorithm
from nemo_opsa.objectives import MixedKL

OPSA = Algorithm(
    pairings=("fact", "explicit", "context"), on_policy=True, objective=lambda loss: MixedKL(loss.alpha)
)
