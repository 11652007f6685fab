"""The contexts to choose from: the shipped ones, or the user's."""

from pathlib import Path

from pydantic import Field

from nemo_opsa.config.context import Context
from nemo_opsa.config.loading import validate
from nemo_opsa.config.search import SearchConfig
from nemo_opsa.config.section import Section
from nemo_opsa.config.yaml_text import read_yaml
from nemo_opsa.errors import InputError, suggest
from nemo_opsa.records import Label

Candidates = dict[str, Context]

NO_CONTEXT = "none"
_SHIPPED = Path(__file__).with_suffix(".yaml")


class _CandidateFile(Section):
    harmful: Candidates | None = Field(None, min_length=1)
    benign: Candidates | None = None


def load_candidates(search: SearchConfig) -> dict[Label, Candidates]:
    """Each side's candidates by name. The benign side ends with no context at all."""
    sides: dict[Label, Candidates] = {}
    for path in filter(None, [_SHIPPED, search.candidates]):
        file = validate(_CandidateFile, read_yaml(Path(path)), str(path))
        if file.harmful is not None:
            sides["harmful"] = file.harmful
        if file.benign is not None:
            sides["benign"] = file.benign | {NO_CONTEXT: Context()}

    names = {name for side in sides.values() for name in side}
    for name in search.only:
        if name not in names:
            raise InputError(f"search.only: no candidate is named '{name}'. {suggest(name, names)}")
    for label, side in sides.items():
        if chosen := {name: side[name] for name in search.only if name in side}:
            sides[label] = chosen
    sides["benign"].setdefault(NO_CONTEXT, Context())
    return sides
