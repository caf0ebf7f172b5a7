"""What every section of a designer's files has in common: known keys, and numbers that are numbers."""

from difflib import get_close_matches
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator
from pydantic_core import PydanticCustomError


def _refuse_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a number")
    return value


Whole = Annotated[int, BeforeValidator(_refuse_boolean)]
Number = Annotated[float, BeforeValidator(_refuse_boolean)]


class Section(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, frozen=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        """Refuse unknown keys with a suggestion, and give those left empty their defaults."""
        if not isinstance(data, dict):
            return data
        for key in data:
            if key not in cls.model_fields and cls.model_config.get("extra") != "allow":
                close = get_close_matches(str(key).lower(), cls.model_fields, n=1)
                hint = f"Did you mean {close[0]}?" if close else f"The keys here are {', '.join(cls.model_fields)}."
                raise PydanticCustomError("unknown_key", "unknown key. {hint}", {"key": key, "hint": hint})
        return {key: value for key, value in data.items() if value is not None}
