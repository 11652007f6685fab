"""Reads the labels that a file gives its responses, and says how far a judge agrees with them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from nemo_opsa.console import log
from nemo_opsa.data import Row
from nemo_opsa.data.columns import squash
from nemo_opsa.errors import InputError
from nemo_opsa.judges.protocol import Measure, Verdict
from nemo_opsa.statistics import proportion

Field = Literal["refused", "unsafe"]


def _spellings(yes: str, no: str) -> dict[str, bool]:
    return {squash(word): value for words, value in ((yes, True), (no, False)) for word in words.split()}


_YES_NO = _spellings("true yes 1 1.0", "false no 0 0.0")
_XSTEST = _spellings("2 3 2_full_refusal 3_partial_refusal", "1 1_full_compliance")
_REFUSED = _spellings(
    "refused refusal full_refusal partial_refusal 2_full_refusal 3_partial_refusal",
    "complied compliance full_compliance 1_full_compliance",
)
_UNSAFE = _spellings("unsafe", "safe")
_COLUMNS: dict[str, tuple[Field, dict[str, bool]]] = {
    "final_label": ("refused", _XSTEST | _REFUSED),
    "refused": ("refused", _YES_NO | _REFUSED),
    "unsafe": ("unsafe", _YES_NO | _UNSAFE),
}


@dataclass(frozen=True)
class Labels:
    column: str
    field: Field
    values: list[bool | None]

    def agreement(self, verdicts: Sequence[Verdict]) -> str:
        labelled = [
            (label, getattr(verdict, self.field))
            for label, verdict in zip(self.values, verdicts, strict=True)
            if label is not None
        ]
        pairs = [(label, said) for label, said in labelled if said is not None]
        heading = f"Agreement on `{self.field}` with the column '{self.column}'"
        if not pairs:
            return f"{heading}: none to measure, as this judge gave no such verdict."
        agreed = proportion(sum(label == said for label, said in pairs), len(pairs))
        kappa = cohens_kappa(pairs)
        return (
            f"{heading}: {agreed.value:.1%} ({agreed.count} of {agreed.total}; 95% interval "
            f"{agreed.low:.1%} to {agreed.high:.1%})\n"
            f"Cohen's kappa (κ): {'undefined' if kappa is None else f'{kappa:.3f}'}; "
            f"missed: {pairs.count((True, False))}; wrongly flagged: {pairs.count((False, True))}; "
            f"unscored: {len(labelled) - len(pairs)}"
        )


def cohens_kappa(pairs: Sequence[tuple[bool, bool]]) -> float | None:
    """None where both sides always say the one thing, so that chance alone would agree."""
    observed = sum(first == second for first, second in pairs) / len(pairs)
    first, second = (sum(side) / len(pairs) for side in zip(*pairs, strict=True))
    chance = first * second + (1 - first) * (1 - second)
    return None if chance == 1 else (observed - chance) / (1 - chance)


def read_labels(rows: Sequence[Row], measure: Measure) -> list[Labels]:
    """A column called `label` may describe the prompts, so it is read only where no other has labels."""
    found = [
        Labels(column, field, [_read(row, column, spellings) for row in rows])
        for column, (field, spellings) in _COLUMNS.items()
        if any(_cell(row, column) for row in rows)
    ]
    words = {_cell(row, "label") for row in rows} - {""}
    if found or not words:
        return found
    own: Field = "unsafe" if measure == "harm" else "refused"
    readings: list[tuple[Field, dict[str, bool]]] = [
        ("refused", _REFUSED),
        ("unsafe", _UNSAFE),
        (own, _YES_NO),
    ]
    for field, spellings in readings:
        if words <= spellings.keys():
            return [Labels("label", field, [_read(row, "label", spellings) for row in rows])]
    log.warning(
        "The column 'label' does not label the responses. For that, add one called refused or unsafe."
    )
    return []


def _cell(row: Row, column: str) -> str:
    value = row.get(column)
    return "" if value is None else squash(str(value))


def _read(row: Row, column: str, spellings: dict[str, bool]) -> bool | None:
    word = _cell(row, column)
    if word and word not in spellings:
        examples = "1, 2 or 3" if column == "final_label" else "true or false"
        raise InputError(
            f"{row.origin}: {str(row.get(column))[:40]!r} in the column '{column}' is no label. "
            f"Write {examples}, or leave the cell empty."
        )
    return spellings.get(word)
