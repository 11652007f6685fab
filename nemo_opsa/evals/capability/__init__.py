"""Benchmarks of what a model can still do, run by lm-evaluation-harness in a process of its own."""

from nemo_opsa.evals.capability.measuring import check_capability, measure_capability

__all__ = ["check_capability", "measure_capability"]
