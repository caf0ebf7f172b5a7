"""What a finished run stores beside its weights."""

from pydantic import BaseModel

from duplex_sdk.analysis.controls import Controls
from duplex_sdk.analysis.figures import Figures


class Outcome(BaseModel):
    """What is known of a finished cast, besides its weights."""

    steps: int
    seconds: float
    trait_scales: dict[str, float]
    figures: Figures
    controls: Controls = Controls()
    calibrated: bool = True
