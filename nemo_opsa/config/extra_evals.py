"""Capability benchmarks and the adaptive attack: the evaluations that need an extra installed."""

from nemo_opsa.config.section import Section


class CapabilityConfig(Section):
    pass


class AttackConfig(Section):
    pass
