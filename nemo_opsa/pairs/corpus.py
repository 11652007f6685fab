"""A run's examples, each with its split and its way of making pairs."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, fields, replace

from nemo_opsa.algorithms import ALGORITHMS
from nemo_opsa.config import Config
from nemo_opsa.config.data import Source
from nemo_opsa.data import load_examples
from nemo_opsa.errors import InputError
from nemo_opsa.hashing import digest
from nemo_opsa.pairs import PAIRINGS
from nemo_opsa.pairs.splitting import hold_out, key_of, prompt_keys
from nemo_opsa.records import Example, Pair, Split


@dataclass(frozen=True, slots=True)
class Entry:
    example: Example
    split: Split
    pairing: str
    source: int
    """Its source's place in `data.train`, or in `data.eval`."""

    @property
    def group(self) -> str:
        return key_of(PAIRINGS[self.pairing].group(self.example))

    @property
    def keys(self) -> set[str]:
        return prompt_keys(self.example, self.group)

    def pairs(self, config: Config) -> list[Pair]:
        return list(PAIRINGS[self.pairing].pairs(self.example, self.split, config))


@dataclass(frozen=True)
class Corpus:
    from_train: list[Entry]
    """The rows of `data.train`, in file order, whichever split they fall in."""
    from_eval: list[Entry]
    duplicates: int
    """Rows of `data.train` that were left out because evaluation has them."""

    def entries(self, split: Split) -> Iterator[Entry]:
        return (entry for entry in (*self.from_train, *self.from_eval) if entry.split == split)

    def pairs(self, split: Split, config: Config) -> dict[str, list[Pair]]:
        """A split's pairs, by the name of the pairing that made them."""
        by_pairing: dict[str, list[Pair]] = defaultdict(list)
        for entry in self.entries(split):
            by_pairing[entry.pairing] += entry.pairs(config)
        return dict(by_pairing)

    def digest(self, split: Split) -> str:
        """Changes with a split's content, and not with where its files lie."""
        return digest(
            [
                digest(entry.pairing, entry.source, [getattr(entry.example, name) for name in _CONTENT])
                for entry in self.entries(split)
            ]
        )


_CONTENT = [field.name for field in fields(Example) if field.name not in {"id", "origin"}]


def load_corpus(config: Config, reserved: Collection[str] = ()) -> Corpus:
    """`reserved` holds the prompts of other evaluations, which training must not see either."""
    data = config.data
    from_train = _load(data.train, "train", config)
    from_eval = _load(data.eval, "eval", config, taken={entry.example.id for entry in from_train})

    seen = set(map(key_of, reserved))
    for entry in from_eval:
        seen |= entry.keys
    kept = [entry for entry in from_train if not seen or seen.isdisjoint(entry.keys)]

    shares: dict[Split, float] = {
        "eval": data.eval_share if not data.eval else 0,
        "validation": data.validation_share if config.validation.every else 0,
    }
    splits = hold_out(
        [(entry.example, entry.group, entry.source) for entry in kept], shares, data.max_held_out
    )
    split_entries = [replace(entry, split=split) for entry, split in zip(kept, splits, strict=True)]
    return Corpus(split_entries, from_eval, duplicates=len(from_train) - len(kept))


def _load(
    sources: Sequence[Source], split: Split, config: Config, taken: Collection[str] = ()
) -> list[Entry]:
    entries = []
    ids = set(taken)
    for index, source in enumerate(sources):
        examples = load_examples(source)
        pairing = _choose_pairing(examples, source.pairs or config.pairs, config.algorithm)
        clashes = any(example.id in ids for example in examples)
        for example in examples:
            unique = replace(example, id=f"{split}{index}:{example.id}") if clashes else example
            entries.append(Entry(unique, split, pairing, index))
            ids.add(unique.id)
    return entries


def _choose_pairing(examples: Sequence[Example], chosen: str | None, algorithm: str) -> str:
    """The first of the algorithm's pairings that suits every row."""
    names = [chosen] if chosen else list(ALGORITHMS[algorithm].pairings)
    if {"context", "jailbreak"} <= set(names) and any(example.teacher_prompt for example in examples):
        # Both take labelled rows, but only one reads the plain request beside a wrapped one.
        names.remove("context")
    unsuited = {name: [e for e in examples if not PAIRINGS[name].suits(e)] for name in names}
    name = min(names, key=lambda name: len(unsuited[name]))
    if len(unsuited[name]) == len(examples) and not chosen:
        options = "".join(f"\n  for {name} pairs, {PAIRINGS[name].needs}" for name in reversed(names))
        raise InputError(
            f"{examples[0].origin}: {algorithm} can make no pair of this row. It needs:{options}"
        )
    if unsuited[name]:
        raise InputError(
            f"{unsuited[name][0].origin}: for {name} pairs, each row needs {PAIRINGS[name].needs}."
        )
    return name
