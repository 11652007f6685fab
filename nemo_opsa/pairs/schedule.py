"""The order in which pairs are trained on. It follows from the seed, so resuming needs no saved state."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from nemo_opsa.hashing import derive_seed
from nemo_opsa.records import Label

Stratum = tuple[int, Label | None]
"""A pair's source and label."""


def training_order(strata: Sequence[Stratum], weights: Sequence[float | None], seed: int) -> Iterator[int]:
    """Indices into `strata`, without end. Any stretch holds each source and label in near its due share.

    Sources share the steps by `weights`, where any is set, and else by their size.
    """
    members = defaultdict(list)
    for index, stratum in enumerate(strata):
        members[stratum].append(index)
    source_sizes = Counter(source for source, _ in strata)
    shares = {
        (source, label): len(indices) * ((weights[source] or 1) / source_sizes[source] if any(weights) else 1)
        for (source, label), indices in members.items()
    }
    streams = {stratum: _epochs(indices, derive_seed(seed, stratum)) for stratum, indices in members.items()}
    drawn = dict.fromkeys(members, 0)
    while True:
        due = min(shares, key=lambda stratum: (drawn[stratum] + 0.5) / shares[stratum])
        drawn[due] += 1
        yield next(streams[due])


def _epochs(indices: list[int], seed: int) -> Iterator[int]:
    generator = random.Random(seed)
    while True:
        yield from generator.sample(indices, len(indices))
