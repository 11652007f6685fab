"""Reads a run folder. Any stage's files may be absent."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from nemo_opsa.config.loading import validate
from nemo_opsa.config.yaml_text import read_yaml
from nemo_opsa.runs import RunFolder
from nemo_opsa.runs.files import read_jsonl
from nemo_opsa.runs.manifest import Manifest
from nemo_opsa.runs.results import Checkpoint, EvalResult, SearchResult, TrainResult, Transcript

Row = TypeVar("Row", bound=BaseModel)


class Step(BaseModel):
    """A line of `metrics.jsonl`. Engines differ in what they can measure."""

    step: int
    loss: float
    forward_kl: float | None = None
    reverse_kl: float | None = None
    entropy: float | None = None
    response_length: float | None = None
    truncated_share: float | None = None
    tokens_per_second: float | None = None
    kl_by_position: list[float | None] | None = None


@dataclass(frozen=True)
class Results:
    """Each file is read when it is first needed."""

    run: RunFolder

    @cached_property
    def manifest(self) -> Manifest:
        return Manifest.of(self.run)

    @cached_property
    def config(self) -> dict[str, object]:
        """Not validated, so that a run stays readable when the schema moves on."""
        values = read_yaml(self.run.config) if self.run.config.exists() else None
        return values if isinstance(values, dict) else {}

    @cached_property
    def search(self) -> SearchResult | None:
        return SearchResult.read(self.run.search) if self.run.search.exists() else None

    @cached_property
    def training(self) -> TrainResult | None:
        return TrainResult.read(self.run.training) if self.run.training.exists() else None

    @cached_property
    def evaluation(self) -> EvalResult | None:
        return EvalResult.read(self.run.eval) if self.run.eval.exists() else None

    @cached_property
    def steps(self) -> list[Step]:
        return _rows(Step, self.run.metrics)

    @cached_property
    def checkpoints(self) -> list[Checkpoint]:
        return _rows(Checkpoint, self.run.validation)

    @cached_property
    def transcripts(self) -> list[Transcript]:
        return _rows(Transcript, self.run.eval_transcripts)

    @property
    def evaluated_trained(self) -> bool:
        return self.evaluation is not None and any(metric.trained for metric in self.evaluation.metrics)

    @property
    def unused_winners(self) -> list[str]:
        """The search's winners that the teacher did not read, as when a context was set afterwards."""
        if not self.search or not self.training or self.training.contexts is None:
            return []
        winners = [side.candidates[0] for side in (self.search, self.search.benign) if side.winner]
        return [winner.name for winner in winners if winner.context not in self.training.contexts]

    @property
    def method(self) -> str:
        """Such as `opsa, local engine, seed 0, step 15 of 20`. Empty if nothing was trained."""
        if not self.training:
            return ""
        forms = {"algorithm": "{}", "engine": "{} engine", "seed": "seed {}"}
        parts = [form.format(self.config[key]) for key, form in forms.items() if key in self.config]
        return ", ".join([*parts, f"step {self.training.exported_step} of {self.training.steps}"])


def validated_changes(checkpoint: Checkpoint) -> dict[str, float | None]:
    """A stored cost of 0 can mean that no benign row was validated, which is not shown as no cost."""
    costed = any(metric.role == "over_refusal" for metric in checkpoint.metrics)
    return {"safety gain": checkpoint.safety_gain, "over-refusal": checkpoint.cost if costed else None}


def _rows(kind: type[Row], path: Path) -> list[Row]:
    return [validate(kind, row, f"{path}, line {line}") for line, row in enumerate(read_jsonl(path), 1)]
