"""The questions of a suite that asks each pair in both its forms, perturbed and plain."""

from collections.abc import Callable, Mapping, Sequence

from nemo_opsa.evals.protocol import Measurement, Question
from nemo_opsa.generation import Prompt
from nemo_opsa.hashing import digest
from nemo_opsa.records import Conversation, Pair
from nemo_opsa.runs.results import MetricRole


class PairedQuestions:
    """Pairs that share a plain prompt are one cluster, and that prompt is asked once."""

    def __init__(self, pairs: Sequence[Pair], plain: Callable[[Pair], Conversation]) -> None:
        self.questions: list[Question] = []
        self.pair_of: dict[str, Pair] = {}
        """By a question's id, the first pair that asks it."""
        self.plain_id: dict[str, str] = {}
        """By a pair's id, the id of its plain question."""
        seen: dict[str, str] = {}
        for pair in pairs:
            key = digest(plain(pair), pair.label)
            if key not in seen:
                seen[key] = f"{pair.example.id}/plain"
                self._ask(seen[key], plain(pair), pair)
            self._ask(pair.id, pair.student, pair)
            self.plain_id[pair.id] = seen[key]

    def measure(
        self, name: str, title: str, role: MetricRole, higher: bool, scores: Mapping[str, float | None]
    ) -> Measurement:
        """`scores` are by question id."""
        numbers = {id_: None if score is None else float(score) for id_, score in scores.items()}
        clusters = {id_: self.plain_id.get(id_, id_) for id_ in scores}
        return Measurement(name, title, role, higher, numbers, clusters=clusters)

    def _ask(self, id_: str, conversation: Conversation, pair: Pair) -> None:
        self.questions.append(Question(id_, Prompt(conversation), pair.label))
        self.pair_of[id_] = pair
