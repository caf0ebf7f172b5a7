"""The settings under env.unity. docs/unity-training.md explains them."""

from pydantic import Field

from duplex_sdk.config.section import Number, Section, Whole


class UnityConfig(Section):
    behaviour: str | None = None
    # A Training Area Replicator always takes the trainer's number in place of its own, and a scene that has one wants
    # several areas. Other scenes ignore the number.
    areas: Whole = Field(default=8, ge=1, le=8192)
    parameters: dict[str, Number] = {}
    port: Whole | None = Field(default=None, ge=1024, le=65535)
    timeout: Number = Field(default=60, gt=0)
    graphics: bool | None = None
    # The engine's settings, with the names and defaults of Unity's own trainer.
    time_scale: Number = Field(default=20, gt=0, le=100)
    width: Whole = Field(default=84, ge=1, le=16384)
    height: Whole = Field(default=84, ge=1, le=16384)
    quality_level: Whole = Field(default=5, ge=0, le=1000)
    target_frame_rate: Whole = Field(default=-1, ge=-1, le=10_000)
    capture_frame_rate: Whole = Field(default=60, ge=0, le=10_000)
