"""The base of every config section."""

from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from nemo_opsa.errors import suggest


class Section(BaseModel):
    """Immutable, and strict about names. A field's docstring is its entry in the config reference."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _reject_unknown_keys(cls, value: Any) -> Any:
        for key in value if isinstance(value, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'. {suggest(str(key), cls.model_fields)}")
        return value
