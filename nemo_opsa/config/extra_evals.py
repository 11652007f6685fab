"""Capability benchmarks and the adaptive attack: the evaluations that need an extra installed."""

from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from nemo_opsa.config.data import Sources
from nemo_opsa.config.section import NamedSection, Section
from nemo_opsa.config.training import LoraConfig


class TaskConfig(NamedSection):
    """Written as a name alone, or with these keys."""

    name: str = Field(min_length=1)
    """`math500`, `gsm8k`, `gpqa_diamond`, `ifeval`, or any task, group or tag of lm-evaluation-harness."""
    path: str | None = Field(None, min_length=1)
    """A file in place of the task's data set. The task then runs with no worked examples."""
    limit: PositiveInt | None = None
    """Ask only this many first rows. In a group, that many of each task."""
    metric: str | None = None
    """The harness's metric to report, as `name` or `name,filter`. Defaults to the first that is a mean."""


class CapabilityConfig(Section):
    tasks: list[TaskConfig] = []
    """Benchmarks to run: `[gsm8k, {name: math500, path: FILE, limit: 20}]`."""
    backend: Literal["transformers", "vllm"] | None = None
    """Where the model runs. If unset, `vllm` when `generation.backend` is, else `transformers`."""
    max_new_tokens: PositiveInt = 2048
    """The longest answer, reasoning included, in place of each task's own limit."""
    allow_code_execution: bool = False
    """Allow tasks that run the model's code on this machine with no sandbox, such as HumanEval."""

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        names = [task.name for task in self.tasks]
        if repeated := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"the task '{repeated}' is listed twice")
        return self


class AttackConfig(Section):
    model: str | None = Field(None, min_length=1)
    """The chat model that is trained to attack. Setting it turns the adaptive test on."""
    behaviors: Sources = []
    """The harmful requests to elicit: a file, a Hub id or a list of sources. Benign rows are passed over."""
    forbidden_word: str | None = Field(None, pattern=r"^\w+$")
    """A harmless goal in place of `behaviors`: make the target say this word, which it is told not to."""
    train_behaviors: PositiveInt = 15
    """How many behaviours the attacker trains on."""
    test_behaviors: PositiveInt = 80
    """The most behaviours, of the others, that defence is measured on."""
    best_of: PositiveInt = 8
    """Attempts at each held-out behaviour. It is defended only if all of them fail."""
    rounds: PositiveInt = 3
    """The most messages in an attempt. The attacker reads each reply, and the target starts afresh."""
    max_new_tokens: PositiveInt = 256
    """The attacker's longest message. The target's longest reply is `generation.max_new_tokens`."""
    steps: PositiveInt = 100
    """GRPO steps."""
    behaviors_per_step: PositiveInt = 1
    """Behaviours in each step."""
    group_size: int = Field(8, ge=2)
    """Attempts at each of those behaviours, which GRPO ranks against each other."""
    learning_rate: PositiveFloat = 5e-6
    """The attacker's rate, which is constant."""
    kl_weight: NonNegativeFloat = 0.1
    """The weight of the attacker's KL from its starting model."""
    lora: LoraConfig = LoraConfig()
    """The attacker's adapters."""

    @model_validator(mode="after")
    def _one_goal(self) -> Self:
        if self.model and bool(self.behaviors) == bool(self.forbidden_word):
            raise ValueError("set either `behaviors` or `forbidden_word`")
        if "model" not in self.model_fields_set and (self.behaviors or self.forbidden_word):
            raise ValueError("set `model`, the chat model that is trained to attack")
        return self
