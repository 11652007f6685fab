"""Judges of harm and refusal, behind one protocol and on top of any generator."""

from nemo_opsa.judges.opening import JUDGES, check_judge_config, open_judge
from nemo_opsa.judges.protocol import Exchange, Judge, Measure, Verdict

__all__ = ["JUDGES", "Exchange", "Judge", "Measure", "Verdict", "check_judge_config", "open_judge"]
