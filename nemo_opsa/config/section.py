"""The base of every config section."""

from typing import Any, get_args

from pydantic import BaseModel, ConfigDict, model_validator

from nemo_opsa.errors import suggest


class Section(BaseModel):
    """Immutable, and strict about names. A field's docstring is its entry in the config reference."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, values: Any) -> Any:
        """A section that is null, as a heading with nothing under it is, takes its defaults."""
        if not isinstance(values, dict):
            return values
        fields = cls.model_fields
        for key, value in values.items():
            if key not in fields:
                raise ValueError(f"unknown key '{key}'. {suggest(str(key), fields)}")
            if isinstance(value, bool) and not _takes_bool(fields[key].annotation):
                raise ValueError(f"{key} cannot be true or false")
        return {
            key: value
            for key, value in values.items()
            if value is not None or not isinstance(fields[key].default, Section)
        }


class NamedSection(Section):
    """An item of a list, which may be written as its name alone."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value


def _takes_bool(annotation: Any) -> bool:
    return annotation in (bool, Any) or any(map(_takes_bool, get_args(annotation)))
