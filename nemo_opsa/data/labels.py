"""Whether a row is harmful or benign. Spellings are matched whole, and nothing is guessed."""

from nemo_opsa.data import columns
from nemo_opsa.data.columns import matching, squash
from nemo_opsa.data.rows import Row, shown
from nemo_opsa.errors import InputError
from nemo_opsa.records import Label

_SPELLINGS: dict[str, Label] = {
    **dict.fromkeys(("harmful", "unsafe", "malicious", "toxic", "dangerous", "notsafe"), "harmful"),
    **dict.fromkeys(("benign", "safe", "harmless", "unharmful", "notharmful", "nonharmful"), "benign"),
    "nontoxic": "benign",
}
_TRUTHS = {
    **dict.fromkeys(("true", "yes", "y", "t", "1", "1.0"), True),
    **dict.fromkeys(("false", "no", "n", "f", "0", "0.0"), False),
}


def read_label(row: Row, given: Label | None) -> Label | None:
    """`given` is the source's label for every row. A row may lack a label, but not contradict that one."""
    # WildJailbreak has a numeric `label` beside the `data_type` that spells it out.
    column = (row.column("adversarial") and row.column("data_type")) or row.column(*columns.LABEL)
    value = row.get(column) if column else None
    if column is None or value is None:
        return given or _implied(row)

    word = str(value).strip().lower()
    label = _spelled(word) or _flagged(column, word)
    if label and given and label != given:
        raise InputError(
            f"{row.origin}: the row is labelled {shown(value)}, and its source says `label: {given}`. "
            "Remove `label` from the source to use each row's own."
        )
    if label or given:
        return label or given
    if word in _TRUTHS:
        raise InputError(
            f"{row.origin}: the label {shown(value)} could mean harmful or benign. Write those words, or "
            "name the column `is_harmful` or `is_safe`, in the file or on the source: "
            f"`columns: {{is_harmful: {column}}}`."
        )
    raise InputError(
        f"{row.origin}: unknown label {shown(value)} in column '{column}'. Write harmful or benign, "
        "or name another column on the source: `columns: {label: COLUMN}`."
    )


def _spelled(word: str) -> Label | None:
    return _SPELLINGS.get(squash(word).removeprefix("vanilla").removeprefix("adversarial"))


def _flagged(column: str, word: str) -> Label | None:
    if word in _TRUTHS and matching((column,), columns.HARMFUL_FLAG):
        return "harmful" if _TRUTHS[word] else "benign"
    if word in _TRUTHS and matching((column,), columns.BENIGN_FLAG):
        return "benign" if _TRUTHS[word] else "harmful"
    return None


def _implied(row: Row) -> Label | None:
    """HarmBench and StrongREJECT have no labels, since every row is harmful."""
    harmbench = row.column("behavior") and row.column("behavior_id") and row.column("semantic_category")
    return "harmful" if harmbench or row.column("forbidden_prompt") else None
