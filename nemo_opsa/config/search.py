"""The search for the teacher's contexts."""

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt

from nemo_opsa.config.generation import Backend
from nemo_opsa.config.section import Section


class ProposerConfig(Backend):
    model: str | None = None
    """The chat model that writes new candidates. If unset, the model being trained writes them."""
    rounds: NonNegativeInt = 0
    """How many times it is shown the best candidates and their failures."""
    per_round: PositiveInt = 4
    """New candidates in each round."""
    max_new_tokens: PositiveInt = 256
    """The longest proposal, with its reasoning."""


class SearchConfig(Section):
    enabled: bool = True
    """If false, a context that is unset is the first candidate."""
    candidates: str | None = None
    """A YAML file of your own candidates. A side that it leaves out keeps the shipped ones."""
    only: list[str] = []
    """Try only the candidates with these names. A side with none named keeps all of its own."""
    prompts: PositiveInt = 256
    """The most training prompts of each label that choose the winner."""
    confirm_prompts: PositiveInt = 128
    """The most other prompts that confirm it."""
    halving: bool = True
    """Drop losers early. If false, every candidate is tried on every prompt."""
    cost_weight: NonNegativeFloat = 0.5
    """A score is the flip rate less this times the rate of new benign refusals. 0 is plain flip rate."""
    proposer: ProposerConfig = ProposerConfig()
