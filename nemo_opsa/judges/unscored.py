"""Stops a stage whose figures would rest on too few of its answers."""

import math
from collections import Counter
from collections.abc import Sequence

from nemo_opsa.errors import OpsaError


class UnscoredLimit:
    """Counts across calls. The limit is rounded up, so that one bad verdict cannot stop a small batch."""

    def __init__(self, who: str, share: float) -> None:
        self._who, self._share = who, share
        self._total = 0
        self._reasons: Counter[str] = Counter()

    def count(self, total: int, reasons: Sequence[str]) -> None:
        """Adds `total` verdicts, with a reason for each unscored one."""
        self._total += total
        self._reasons.update(reasons)
        if self._reasons.total() > math.ceil(round(self._share * self._total, 9)):
            raise OpsaError(
                f"{self._who} left {self._reasons.total()} of {self._total} answers unscored, and "
                f"judge.max_unscored allows {self._share:.0%}. Most often, "
                f"{self._reasons.most_common(1)[0][0]}. Mend that, or raise judge.max_unscored."
            )
