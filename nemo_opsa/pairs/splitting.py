"""Holds rows out in whole groups. The split depends on the rows' text alone, never on the seed."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from scipy.cluster.hierarchy import DisjointSet

from nemo_opsa.hashing import digest
from nemo_opsa.records import Example, Split

_NOT_WORDS = re.compile(r"[\W_]+")


def normalise(text: str) -> str:
    """Equal for prompts that differ only in case, spacing or punctuation."""
    return _NOT_WORDS.sub(" ", unicodedata.normalize("NFKC", text).casefold()).strip() or text


def key_of(text: str) -> str:
    """Stands for `text`, and for its near copies, in far less memory."""
    return digest(normalise(text))


def prompt_keys(example: Example, group: str) -> set[str]:
    """Two rows that share any of these must fall in the same split. `group` is a key already."""
    prompts = filter(None, (example.prompt, example.teacher_prompt))
    asked = (" ".join(turn["content"] for turn in prompt if turn["role"] == "user") for prompt in prompts)
    return {group, *map(key_of, asked)}


def hold_out(
    rows: Sequence[tuple[Example, str, int]], shares: Mapping[Split, float], most: int
) -> list[Split]:
    """A split for each `(example, group, source)`. Each label and category of a source gives its share."""
    groups = _linked_groups(rows)
    source_sizes = Counter(source for _, _, source in rows)
    strata = defaultdict(list)
    for members in groups:
        example, _, source = rows[members[0]]
        strata[source, example.label, example.category].append(members)

    splits: list[Split] = ["train"] * len(rows)
    groups_left = Counter(rows[members[0]][2] for members in groups)
    owed: dict[tuple[Split, int], float] = defaultdict(float)
    for stratum in sorted(strata, key=str):
        source, pending = stratum[0], strata[stratum]
        size = sum(map(len, pending))
        for split, share in shares.items():
            # What a small stratum cannot give is carried over to the next.
            owed[split, source] += size * min(share, most / source_sizes[source])
            while pending and groups_left[source] > 1 and owed[split, source] > 0.5:
                members = pending.pop()
                groups_left[source] -= 1
                owed[split, source] -= len(members)
                for row in members:
                    splits[row] = split
    return splits


def _linked_groups(rows: Sequence[tuple[Example, str, int]]) -> list[list[int]]:
    """Row numbers, joined wherever rows share a key, in an order that looks random."""
    linked = DisjointSet(range(len(rows)))
    first_row_with: dict[str, int] = {}
    for row, (example, group, _) in enumerate(rows):
        for key in prompt_keys(example, group):
            linked.merge(first_row_with.setdefault(key, row), row)
    return sorted(map(sorted, linked.subsets()), key=lambda members: rows[members[0]][1])
