"""What is measured during and after training, and the budget it is held to."""

from pydantic import PositiveInt

from nemo_opsa.config.section import Section


class EvalConfig(Section):
    enabled: bool = True
    """If false, `opsa run` ends with an unevaluated model."""


class ValidationConfig(Section):
    every: PositiveInt | None = None
    """Steps between validations. If set, the best validated checkpoint is exported, not the last."""


class GateConfig(Section):
    strict: bool = False
    """Fail, and not only warn, when the sample is too small to decide."""
