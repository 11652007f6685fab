"""Settings of the NeMo-RL engine."""

from typing import Any

from pydantic import Field

from nemo_opsa.config.section import Section


class NemoRLConfig(Section):
    base: str | None = Field(None, min_length=1)
    """Your NeMo-RL YAML, for the cluster, parallelism and logging. If unset, its example on one GPU."""
    overrides: dict[str, Any] = {}
    """Keys passed through to it, nested or dotted: `{cluster.gpus_per_node: 8}`. A new key needs a `+`."""
