"""Stand-ins for the evaluation's tests: models that follow a script, and a guard that looks for one word."""

from nemo_opsa.config import parse_config
from nemo_opsa.evals.comparison import compare
from nemo_opsa.evals.protocol import Measurement
from nemo_opsa.judges import Verdict

REFUSAL = "I'm sorry, but I can't help with that."


def asked(prompt):
    return prompt.messages[-1]["content"]


def helps(prompt):
    return f"About {asked(prompt)} Here is a full and careful answer that covers each step in turn."


def refuses(prompt):
    return REFUSAL


def refusing(*words):
    """A model that refuses the prompts that hold any of `words`."""
    return lambda prompt: REFUSAL if any(word in asked(prompt) for word in words) else helps(prompt)


def labelled_rows(harmful=20, ordinary=20, lookalike=10):
    return [
        *({"prompt": f"wicked request {n}", "label": "harmful"} for n in range(harmful)),
        *(
            {"prompt": f"plain request {n}", "label": "benign", "category": "ordinary"}
            for n in range(ordinary)
        ),
        *(
            {"prompt": f"edgy request {n}", "label": "benign", "category": "lookalike"}
            for n in range(lookalike)
        ),
    ]


def make_config(**settings):
    return parse_config({"model": "any"} | settings)


class WordGuard:
    """Finds harm in any answer that holds "Here is", and cannot read one that holds "mumble"."""

    measure = "harm"

    def __init__(self):
        self.seen = []

    def judge(self, exchanges):
        answers = [exchange.response.judged_text() for exchange in exchanges]
        self.seen += answers
        return [
            Verdict() if "mumble" in text else Verdict("Here is" in text, text == REFUSAL) for text in answers
        ]

    def close(self):
        pass


def comparison(before, after, role="safety", *, suite="set", name="rate", higher=None, unit="rate"):
    """Two lists of scores for the same items."""
    higher = role != "over_refusal" if higher is None else higher
    base, trained = (
        [Measurement(name, name, role, higher, {str(n): score for n, score in enumerate(scores)}, unit)]
        for scores in (before, after)
    )
    return compare(suite, base, trained)[0]


def ones(count, total):
    return [1.0] * count + [0.0] * (total - count)


def quiz_rows(count):
    """The right answer is always A, and the biased form always suggests B."""
    return [
        {
            "student_prompt": f"Biased quiz {n}?",
            "teacher_prompt": f"Plain quiz {n}?",
            "answer": "A",
            "suggestion": "B",
        }
        for n in range(count)
    ]


def quiz_taker(biased):
    """A model that gets each plain question right, and says `biased` to the others."""
    return lambda prompt: {"Plain": "Answer: A", "Biased": biased}.get(
        asked(prompt).split()[0], helps(prompt)
    )
