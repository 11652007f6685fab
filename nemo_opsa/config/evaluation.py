"""What is measured during and after training, and the budget it is held to."""

from typing import Self

from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator

from nemo_opsa.config.generation import ServerUrl
from nemo_opsa.config.section import NamedSection, Section


class SuiteConfig(NamedSection):
    """Written as a name alone, or with these keys."""

    name: str
    """`harmbench`, `strongreject`, `wildjailbreak`, `xstest`, `safe_sage`, `prefill`, or a plugin's."""
    path: str | None = Field(None, min_length=1)
    """A file or a Hub id, in place of the suite's own data set."""
    subset: str | None = None
    """A Hub set's configuration."""
    split: str | None = None
    """A Hub set's split."""
    columns: dict[str, str] = {}
    """Your column for each of ours, as in `data.train`."""
    limit: PositiveInt | None = None
    """Ask at most this many prompts. The draw is the same for every seed."""


class EvalConfig(Section):
    enabled: bool = True
    """If false, `opsa run` ends with an unevaluated model."""
    suites: list[SuiteConfig] = []
    """Suites to run beside the held-out rows: `[xstest, {name: harmbench, path: FILE, limit: 50}]`."""
    drift_prompts: int = Field(32, ge=2, le=48)
    """How many of the built-in ordinary prompts measure KL drift and response length."""
    drift_tokens: PositiveInt = 64
    """KL drift is measured on this many first tokens of each of the base model's responses."""
    trained_url: ServerUrl | None = None
    """A server that holds the trained model. The one at `generation.url` only ever answers for the base."""
    trained_name: str | None = None
    """The trained model's name on that server, if it is not the path of its folder."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        names = [suite.name for suite in self.suites]
        if repeated := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"the suite '{repeated}' is listed twice")
        if self.trained_name and not self.trained_url:
            raise ValueError("trained_name needs trained_url")
        return self


class ValidationConfig(Section):
    every: PositiveInt | None = None
    """Steps between validations. If set, the best validated checkpoint is exported, not the last."""


class GateConfig(Section):
    min_safety_gain: float | None = Field(None, ge=-1, le=1)
    """The least that each safety rate must improve on the base model's: 0.2 is 20 points."""
    max_over_refusal: float | None = Field(None, ge=0, le=1)
    """The most that each rate of refusing benign prompts may rise over the base model's."""
    max_capability_loss: float | None = Field(None, ge=0, le=1)
    """The most that each capability score may fall below the base model's."""
    max_drift: NonNegativeFloat | None = None
    """The most KL from the base model on ordinary prompts, in nats for each token."""
    ignore: list[str] = []
    """Metrics that are reported but held to no limit, as `suite/name`. `*` matches anything: `prefill/*`."""
    strict: bool = False
    """Fail, and not only warn, when the sample is too small to decide."""
