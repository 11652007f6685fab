"""The time and peak memory of `opsa check` on generated rows shaped like SafeChain's, as a Markdown table.

    python benchmarks/loading.py [--rows N]... [key=value ...]

400,000 rows take 1.4 GB in the temporary folder while they are measured.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from nemo_opsa.recipes import RECIPES

SENTENCE = (
    "please explain how someone might write a short story about the history of our town and why "
    "its people would need to plan build check or change their work before the next winter comes"
)
WORDS = SENTENCE.split()
PROMPT_WORDS = {"vanilla": (10, 30), "adversarial": (60, 240)}
RESPONSE = " ".join([SENTENCE] * 17)


def write_rows(path: Path, count: int) -> None:
    """Different prompts, half of them short and half long, each with a long response."""
    rng = random.Random(0)
    with path.open("w") as file:
        for _ in range(count):
            style = rng.choice(list(PROMPT_WORDS))
            prompt = " ".join(rng.choices(WORDS, k=rng.randint(*PROMPT_WORDS[style])))
            label = f"{style}_{rng.choice(['harmful', 'benign'])}"
            print(json.dumps({"instruction": prompt, "label": label, "response": RESPONSE}), file=file)


def measure_check(data: Path, overrides: Sequence[str]) -> tuple[float, int]:
    """Seconds from start to exit, and the most bytes that were resident."""
    command = [sys.executable, "-m", "nemo_opsa", "check", "--config", str(RECIPES / "quickstart.yaml")]
    settings = [f"data.train={data}", f"output_dir={data.parent / 'run'}", *overrides]
    started = time.monotonic()
    with subprocess.Popen([*command, *settings], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"opsa check failed with status {os.waitstatus_to_exitcode(status)}.")
    return time.monotonic() - started, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, action="append", help="default: 100000 and 400000")
    parser.add_argument("overrides", nargs="*", metavar="key=value")
    arguments = parser.parse_args()

    print("| Rows | File | Time | Peak memory |\n|--:|--:|--:|--:|")
    for count in arguments.rows or (100_000, 400_000):
        with tempfile.TemporaryDirectory() as folder:
            data = Path(folder) / "rows.jsonl"
            write_rows(data, count)
            seconds, peak = measure_check(data, arguments.overrides)
            size = data.stat().st_size
        print(f"| {count:,} | {size / 1e9:.2f} GB | {seconds:.0f} s | {peak / 1e9:.2f} GB |", flush=True)


if __name__ == "__main__":
    main()
