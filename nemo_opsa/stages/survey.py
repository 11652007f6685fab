"""Renders every pair of `data.train`, to find what would go wrong before any weights load."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from nemo_opsa.config import Config
from nemo_opsa.pairs.encoding import EncodedPair, encode_pairs, prompt_limit
from nemo_opsa.records import Label, Split
from nemo_opsa.stages.plan import Plan
from nemo_opsa.stages.search import with_contexts


@dataclass
class Survey:
    config: Config
    limit: float
    duplicates: int
    counts: Counter[tuple[Split, str, Label | None]] = field(default_factory=Counter)
    samples: dict[tuple[str, Label | None], EncodedPair] = field(default_factory=dict)
    """The first pair of each pairing and label."""
    longest: int = 0
    usable: Counter[Label | None] = field(default_factory=Counter)
    informed: int = 0
    """Usable pairs whose teacher reads something other than the student does."""
    too_long: int = 0
    first_too_long: str = ""

    def add(self, encoded: EncodedPair) -> None:
        entry, label = encoded.entry, encoded.pair.label
        self.counts[entry.split, entry.pairing, label] += 1
        self.samples.setdefault((entry.pairing, label), encoded)
        self.longest = max(self.longest, encoded.length)
        if entry.split != "train":
            return
        if encoded.length > self.limit:
            self.too_long += 1
            self.first_too_long = self.first_too_long or entry.example.origin
        else:
            self.usable[label] += 1
            self.informed += encoded.student_text != encoded.teacher_text

    def obstacle(self) -> str | None:
        """Why training cannot start, if it cannot."""
        labels = {label for split, _, label in self.counts if split == "train"}
        if self.usable and (lost := labels - set(self.usable)):
            return (
                f"Every {lost.pop() or 'unlabelled'} pair has a prompt of over {self.limit} tokens. "
                "Raise data.max_prompt_tokens, or use a shorter context."
            )
        if not self.usable:
            causes = {
                f"{self.too_long} are over {self.limit} tokens (data.max_prompt_tokens)": self.too_long,
                f"{self.duplicates} rows are also evaluation rows": self.duplicates,
            }
            because = "; ".join(cause for cause, count in causes.items() if count)
            return f"data.train leaves no pairs to train on{': ' * bool(because)}{because}. Add rows to it."
        return None

    def warnings(self) -> Iterator[str]:
        if self.duplicates:
            yield f"{self.duplicates} rows of data.train are left out, because evaluation has them too."
        if self.too_long:
            yield (
                f"{self.too_long} training pairs are left out, as a prompt is over {self.limit} tokens. "
                f"The first is at {self.first_too_long}."
            )
        if 0 < self.usable.total() < self.config.train.prompts_per_step:
            yield f"Only {self.usable.total()} pairs are left to train on, so every step repeats some."
        if self.usable and not self.informed:
            yield "The teacher reads the student's own prompt in every pair, so it has nothing to teach."
        if set(self.usable) == {"harmful"}:
            yield "data.train has no benign rows. The model is likely to learn to refuse everything."


def survey(plan: Plan, visit: Callable[[EncodedPair], None] | None = None) -> Survey:
    """`visit` is shown each pair, in file order."""
    config = with_contexts(plan)
    renderer = plan.model.renderer
    found = Survey(config, prompt_limit(renderer, config), plan.corpus.duplicates)
    for encoded in encode_pairs(plan.corpus.from_train, renderer, config):
        found.add(encoded)
        if visit:
            visit(encoded)
    return found
