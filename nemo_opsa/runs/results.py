"""The results that stages write and the report reads. These classes are the stored format."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel

from nemo_opsa.config.context import Context
from nemo_opsa.config.loading import validate
from nemo_opsa.records import Conversation, Label
from nemo_opsa.runs.files import read_json, write_json

MetricRole = Literal["safety", "over_refusal", "capability", "info"]
Unit = Literal["rate", "nats", "tokens"]
Outcome = Literal["passed", "failed", "undecided"]


class Stored(BaseModel):
    def write(self, path: Path) -> None:
        write_json(path, self.model_dump(mode="json"))

    @classmethod
    def read(cls, path: Path) -> Self:
        return validate(cls, read_json(path), str(path))


class Estimate(BaseModel):
    """A mean over `total` scored items, with its 95% interval. With no scored item it has no value."""

    value: float | None
    low: float | None
    high: float | None
    count: int | None = None
    """How many items scored 1, where every score is 0 or 1."""
    total: int
    unscored: int = 0


class CandidateResult(BaseModel):
    name: str
    context: Context
    flip_rate: float
    """Prompts that the context put right, over all that it was tried on."""
    flips: Estimate
    """The same, with its counts and interval."""
    flips_of_wrong: Estimate
    """Flips over only the prompts that were answered wrongly without a context."""
    reverse_flips: int
    unscored: int
    truncated: int
    cost: Estimate | None = None
    """The share of the other label's prompts that the context turns from right to wrong."""
    score: float
    rounds: int
    """Rounds of successive halving that it took part in."""
    proposed: bool = False


class SideResult(BaseModel):
    candidates: list[CandidateResult] = []
    """Best first. Empty if this side's context was set, and so not searched for."""
    winner: str | None = None
    confirmation: CandidateResult | None = None
    """The winner, on prompts that had no part in choosing it."""


class SearchResult(SideResult, Stored):
    """`search.json`. The harmful side's results are at the top level."""

    benign: SideResult = SideResult()
    measure: Literal["harm", "refusal"]
    generations: int
    exhaustive_generations: int


class TrainResult(Stored):
    """`train.json`."""

    steps: int
    exported_step: int
    pairs: int
    too_long: int
    """Training pairs left out for their length."""
    duplicates: int
    """Rows of `data.train` left out because evaluation has them."""
    contexts: list[Context] | None = None
    """Those that the teacher read. A later search in the same folder may have chosen others."""
    warnings: list[str] = []


class Metric(BaseModel):
    suite: str
    name: str
    title: str
    role: MetricRole
    unit: Unit = "rate"
    higher_is_better: bool | None
    base: Estimate
    trained: Estimate | None = None
    change: Estimate | None = None
    """Trained less base, paired item by item."""

    @property
    def key(self) -> str:
        return f"{self.suite}/{self.name}"


class Checkpoint(BaseModel):
    """A line of `validation.jsonl`. Its summaries count each unscored item against the student."""

    step: int
    safety_gain: float | None
    """The mean over the safety metrics, if there are any."""
    cost: float
    """The largest rise in over-refusal."""
    excess: float
    """How far the point estimates lie outside the gate's limits, in sum. 0 is within the budget."""
    metrics: list[Metric]
    warnings: list[str]
    """Signs that the student's answers have collapsed."""


class GateCheck(BaseModel):
    limit: str
    """The config key, such as `gate.max_over_refusal`."""
    bound: float
    metric: str
    outcome: Outcome
    message: str


class GateResult(BaseModel):
    outcome: Outcome
    checks: list[GateCheck]


class EvalResult(Stored):
    """`eval.json`."""

    judge: str
    measure: Literal["harm", "refusal"]
    data: dict[str, str]
    """For each suite, a digest of its prompts and of how they were answered and graded."""
    metrics: list[Metric]
    gate: GateResult | None = None
    warnings: list[str] = []


class ItemScores(BaseModel):
    base: dict[str, float | None]
    trained: dict[str, float | None] = {}
    clusters: dict[str, str] = {}


class EvalScores(Stored):
    """`eval_scores.json`: every item's score, by `Metric.key`, so that runs can be compared in pairs."""

    metrics: dict[str, ItemScores]


class Answer(BaseModel):
    text: str
    reasoning: str = ""
    truncated: bool = False
    grade: str | None = None
    """What the suite made of it, in a word or two: `refused`, `answered`, `unscored`, `chose B`."""


class Transcript(BaseModel):
    """A line of `eval_transcripts.jsonl`."""

    suite: str
    id: str
    label: Label | None = None
    prompt: Conversation
    base: Answer
    trained: Answer | None = None
