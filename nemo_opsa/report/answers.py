"""Picks the answers that the page shows."""

from collections import Counter
from collections.abc import Sequence

from nemo_opsa.runs.results import Transcript

MOST_SHOWN = 30


def regraded(transcript: Transcript) -> bool:
    return transcript.trained is not None and transcript.trained.grade != transcript.base.grade


def pick_answers(transcripts: Sequence[Transcript]) -> list[Transcript]:
    """Changed grades first. Each kind of change takes its turn, so that gains cannot crowd out losses."""
    seen: Counter[object] = Counter()

    def place(transcript: Transcript) -> tuple[bool, int]:
        after = transcript.trained or transcript.base
        kind = (transcript.suite, transcript.label, transcript.base.grade, after.grade)
        seen[kind] += 1
        return not regraded(transcript), seen[kind]

    return sorted(transcripts, key=place)[:MOST_SHOWN]
