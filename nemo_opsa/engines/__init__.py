"""Engines turn a `TrainingJob` into `model/`, and know nothing of data files, judges or reports."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from nemo_opsa.algorithms import Algorithm
from nemo_opsa.config import Config
from nemo_opsa.generation import Generator
from nemo_opsa.models.source import ModelSource
from nemo_opsa.records import TokenPair
from nemo_opsa.registry import Registry
from nemo_opsa.runs import RunFolder


class Validator(Protocol):
    """Scores the student during training, and keeps its record in the run folder."""

    def __call__(self, step: int, student: Generator) -> None:
        """Call it before saving the step's checkpoint, so that no saved step lacks its score."""
        ...

    def rewind(self, step: int) -> None:
        """Forget what came after `step`, where training is about to start or resume."""
        ...

    def best_step(self) -> int | None:
        """The step to export so far. Its checkpoint must be kept."""
        ...


@dataclass(frozen=True)
class TrainingJob:
    config: Config
    algorithm: Algorithm
    model: ModelSource
    run: RunFolder
    steps: Sequence[Sequence[TokenPair]]
    """Step n, counted from 1, trains on `steps[n - 1]`: `train.prompts_per_step` pairs.

    On-policy, each gets `train.rollouts_per_prompt` rollouts. Off-policy, the pairs are already repeated
    that many times, each with a response.
    """
    validator: Validator | None = None

    def validates_at(self, step: int) -> bool:
        every = self.config.validation.every
        return (
            self.validator is not None
            and every is not None
            and (step % every == 0 or step == len(self.steps))
        )

    def loss_mask(self, prompt: Sequence[int], response: Sequence[int]) -> list[bool]:
        """Which of a response's tokens carry loss, and count in the step's total."""
        if self.config.loss.train_on_reasoning:
            return [True] * len(response)
        masked = self.model.renderer.reasoning_length(prompt, response)
        return [position >= masked for position in range(len(response))]


class Engine(Protocol):
    def check(self, config: Config) -> None:
        """Raise `InputError` for a config that this engine cannot run. Loads no weights."""
        ...

    def train(self, job: TrainingJob) -> int:
        """Train on from the newest sound checkpoint, export `model/`, and return the exported step.

        On SIGINT, SIGTERM or the time limit, save and raise `Stopped`.
        """
        ...


ENGINES: Registry[Engine] = Registry(
    "engine",
    "nemo_opsa.engines",
    {"local": "nemo_opsa.engines.local:ENGINE", "nemo_rl": "nemo_opsa.engines.nemo_rl:ENGINE"},
)
