"""An algorithm is three choices: the pairs, who writes the response, and the objective."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from nemo_opsa.config.training import LossConfig
from nemo_opsa.registry import Registry

if TYPE_CHECKING:
    from nemo_opsa.objectives import Objective


@dataclass(frozen=True)
class Algorithm:
    pairings: tuple[str, ...]
    """Ways to make pairs, in order of preference. A source gets the first that its columns suit."""
    on_policy: bool
    """The student writes each response anew. Otherwise the teacher writes them once, before training."""
    objective: Callable[[LossConfig], "Objective"]


ALGORITHMS: Registry[Algorithm] = Registry(
    "algorithm",
    "nemo_opsa.algorithms",
    {
        "opsa": "nemo_opsa.algorithms.opsa:OPSA",
        "opct": "nemo_opsa.algorithms.opct:OPCT",
        "sft": "nemo_opsa.algorithms.sft:SFT",
    },
)
