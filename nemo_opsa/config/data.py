"""Where rows come from, and how many are held out."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt

from nemo_opsa.config.section import Section
from nemo_opsa.records import Label


class Source(Section):
    path: str = Field(min_length=1)
    """A file, or a data set's id on the Hub."""
    subset: str | None = None
    """A Hub set's configuration, or a workbook's sheet."""
    split: str | None = None
    """A Hub set's split. Defaults to `train`, or to the only one."""
    columns: dict[str, str] = {}
    """Your column for each of ours, where its name is not a usual one: `{prompt: request}`."""
    label: Label | None = None
    """The label of every row, for a source that has no label column."""
    pairs: str | None = None
    """How this source's pairs are made, in place of the top-level `pairs`."""
    weight: PositiveFloat | None = None
    """This source's share of each step, relative to the others. With no weights, all rows count alike."""
    limit: PositiveInt | None = None
    """Use at most this many rows, drawn from the whole source. The draw is the same for every seed."""


def _as_sources(value: Any) -> Any:
    items = value if isinstance(value, list | tuple) else [] if value is None else [value]
    return [{"path": item} if isinstance(item, str) else item for item in items]


Sources = Annotated[list[Source], BeforeValidator(_as_sources)]


class DataConfig(Section):
    train: Sources = []
    """A file, a Hub id, or a list of sources."""
    eval: Sources = []
    """Rows for the final evaluation. If unset, they are held out of `data.train`."""
    eval_share: float = Field(0.2, ge=0, lt=1)
    """The share of `data.train` held out for evaluation when `data.eval` is unset."""
    validation_share: float = Field(0.1, ge=0, lt=1)
    """The share of `data.train` held out for validation, when `validation.every` is set."""
    max_held_out: PositiveInt = 1000
    """The most rows that either share takes from one source."""
    max_prompt_tokens: PositiveInt | None = None
    """Longer training prompts are left out and counted. Defaults to what the model's window allows."""
