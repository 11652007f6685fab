"""Token sequences packed as a tree, in which a prefix that several of them share appears once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

Tokens = Sequence[int]


@dataclass(frozen=True)
class Branch:
    """One sequence's place in a tree."""

    path: list[int]
    """The node of each of its tokens."""
    new: int
    """How many nodes it added to the tree. They end the path, and are consecutive."""


class PrefixTree:
    """Nodes are numbered in the order that they are added."""

    def __init__(self) -> None:
        self.tokens: list[int] = []
        self.positions: list[int] = []
        self._children: dict[tuple[int, int], int] = {}

    def __len__(self) -> int:
        return len(self.tokens)

    def add(self, sequence: Tokens) -> Branch:
        before, node, path = len(self), -1, []
        for position, token in enumerate(sequence):
            node = self._children.setdefault((node, token), len(self.tokens))
            if node == len(self.tokens):
                self.tokens.append(token)
                self.positions.append(position)
            path.append(node)
        return Branch(path, len(self) - before)

    def copy(self) -> Self:
        tree = type(self)()
        tree.tokens, tree.positions = self.tokens.copy(), self.positions.copy()
        tree._children = self._children.copy()
        return tree


def shared_prefixes(sequences: Iterable[Tokens], at_least: int) -> Sequence[Tokens]:
    """The longest prefixes that open `at_least` different sequences, in sorted order."""
    ordered = sorted({tuple(sequence) for sequence in sequences})
    shared = set(map(_common_prefix, ordered, ordered[at_least - 1 :]))
    return sorted(shared - {()})


def _common_prefix(first: tuple[int, ...], last: tuple[int, ...]) -> tuple[int, ...]:
    """`first` sorts before `last`, so it is the shorter if one opens the other."""
    return first[: next((place for place, token in enumerate(first) if token != last[place]), None)]
