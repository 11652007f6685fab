"""The supervised baseline: cross-entropy on the teacher's responses, under the student's prompt."""

from nemo_opsa.algorithms import Algorithm
from nemo_opsa.objectives import CrossEntropy

SFT = Algorithm(
    pairings=("sycophancy", "fact", "context", "jailbreak", "explicit"),
    on_policy=False,
    objective=lambda loss: CrossEntropy(),
)
