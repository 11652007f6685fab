"""Settings of the NeMo-RL engine."""

from typing import Any

from nemo_opsa.config.section import Section


class NemoRLConfig(Section):
    base: str | None = None
    """Your own NeMo-RL YAML. Defaults to the checkout's distillation example."""
    overrides: dict[str, Any] = {}
    """Keys passed through to it, nested or dotted."""
