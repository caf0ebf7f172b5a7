"""The settings under env.unity. docs/unity-training.md explains them."""

from pydantic import Field

from duplex_sdk.config.section import Number, Section, Whole


class UnityConfig(Section):
    behaviour: str | None = None
    time_scale: Number = Field(default=20, gt=0, le=100)
    parameters: dict[str, Number] = {}
    port: Whole | None = Field(default=None, ge=1024, le=65535)
    timeout: Number = Field(default=60, gt=0)
    graphics: bool | None = None
