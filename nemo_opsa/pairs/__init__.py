"""Ways to make pairs from examples."""

from collections.abc import Iterable
from typing import Protocol

from nemo_opsa.config import Config
from nemo_opsa.records import Example, Pair, Split
from nemo_opsa.registry import Registry


class Pairing(Protocol):
    @property
    def needs(self) -> str:
        """What a row must have, to end the sentence "each row needs ..."."""
        ...

    def suits(self, example: Example) -> bool: ...

    def group(self, example: Example) -> str:
        """Rows of one group are held out together: the same request, question or fact."""
        ...

    def pairs(self, example: Example, split: Split, config: Config) -> Iterable[Pair]:
        """The example's pairs. Those of a held-out split use wordings that training never sees."""
        ...


PAIRINGS: Registry[Pairing] = Registry(
    "way to make pairs",
    "nemo_opsa.pairings",
    {
        "context": "nemo_opsa.pairs.context:CONTEXT",
        "explicit": "nemo_opsa.pairs.explicit:EXPLICIT",
        "sycophancy": "nemo_opsa.pairs.sycophancy:SYCOPHANCY",
        "jailbreak": "nemo_opsa.pairs.jailbreak:JAILBREAK",
        "fact": "nemo_opsa.pairs.fact:FACT",
    },
)
