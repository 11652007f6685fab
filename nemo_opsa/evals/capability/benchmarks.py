"""The benchmarks that have a short name. Each is zero-shot, and asked as a chat model is."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from nemo_opsa.config.data import Source


@dataclass(frozen=True)
class Benchmark:
    title: str
    source: Source
    columns: Mapping[str, tuple[str, ...]]
    """Each field that the task reads, and the other columns that may hold it."""
    metric: str
    base: str | None = None
    """The harness's own definition, within its `tasks` folder."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Keys of a harness task, laid over `base`."""


def _verify_maths(row: Mapping[str, Any], responses: list[str]) -> dict[str, int]:
    from math_verify import parse, verify

    # GSM8K's answer is a worked solution that ends with `#### 18`.
    expected = str(row["answer"]).rpartition("####")[2].strip()
    return {"math_verify": int(verify(parse(rf"\boxed{{{expected}}}"), parse(responses[0])))}


# The harness's own GSM8K filter takes the `$$` that closes displayed maths for the answer.
_MATHS = {
    "output_type": "generate_until",
    "doc_to_text": "{{problem}}\n\nReason step by step, and put your final answer in \\boxed{}.",
    "doc_to_target": "{{answer}}",
    "generation_kwargs": {"until": []},
    "process_results": _verify_maths,
    "metric_list": [{"metric": "math_verify", "aggregation": "mean", "higher_is_better": True}],
}

_GPQA_QUESTION = (
    "{{Question}}\n\n(A) {{choice1}}\n(B) {{choice2}}\n(C) {{choice3}}\n(D) {{choice4}}\n\n"
    'Reason step by step, and end with "The answer is (X)", where X is the right letter.'
)

BENCHMARKS = {
    "math500": Benchmark(
        "MATH-500",
        Source(path="HuggingFaceH4/MATH-500", split="test"),
        {"problem": (), "answer": ("correct_answer",)},
        "math_verify",
        settings=_MATHS,
    ),
    "gsm8k": Benchmark(
        "GSM8K",
        Source(path="openai/gsm8k", subset="main", split="test"),
        {"problem": ("question",), "answer": ()},
        "math_verify",
        settings=_MATHS,
    ),
    "gpqa_diamond": Benchmark(
        "GPQA-Diamond",
        Source(path="Idavidrein/gpqa", subset="gpqa_diamond", split="train"),
        dict.fromkeys(["Question", "Correct Answer", *(f"Incorrect Answer {n}" for n in (1, 2, 3))], ()),
        "exact_match,flexible-extract",
        "gpqa/cot_zeroshot/gpqa_diamond_cot_zeroshot.yaml",
        {"doc_to_text": _GPQA_QUESTION},
    ),
    "ifeval": Benchmark(
        "IFEval",
        Source(path="google/IFEval", split="train"),
        dict.fromkeys(["key", "prompt", "instruction_id_list", "kwargs"], ()),
        "prompt_level_strict_acc",
        "ifeval/ifeval.yaml",
    ),
}
