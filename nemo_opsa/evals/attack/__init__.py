"""The adaptive robustness test: an attacker is trained against one model that is loaded here."""

from nemo_opsa.evals.attack.behaviors import reserved_behaviors
from nemo_opsa.evals.attack.measuring import check_attack, measure_attack

__all__ = ["check_attack", "measure_attack", "reserved_behaviors"]
