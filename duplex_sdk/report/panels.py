"""The parts of the studio's page that follow characters.yaml."""

from typing import Any

from duplex_sdk.errors import ConfigError
from duplex_sdk.report.cast_protocol import CastLike
from duplex_sdk.report.templates import dial_fault, number, render
from duplex_sdk.results.contrasts import Contrasts
from duplex_sdk.results.shipped import Shipped

MOST_TRAITS = 8


class StudioPanels:
    """`shipped` is the last cast that could be read: a file is often invalid for a while as it is edited."""

    def __init__(self, cast: CastLike) -> None:
        self._cast = cast
        self._show(cast.shipped)

    def parts(self) -> dict[str, Any]:
        """What web/studio.js shows of the cast, as the file is at this moment."""
        try:
            shipped = self._cast.shipped
        except (ConfigError, OSError) as error:
            trouble = f"{error}\nUntil you correct that, the studio shows the cast as it was before."
            return self._parts | {"trouble": trouble}
        if shipped is not self.shipped:
            self._show(shipped)
        return self._parts

    def _show(self, shipped: Shipped) -> None:
        cast = self._cast
        figures = shipped.figures
        traits = list(cast.policy.layout.traits)
        scales = _scales(shipped, traits, cast.config.dials)
        best = number(figures.best_return)
        random = number(figures.random_return)
        faults = {dial.name: dial_fault(dial) for dial in shipped.controls.dials}
        self.shipped = shipped
        self._parts = {
            "rows": render("lineup.html", cast, shipped),
            "marks": render("marks.html", cast, shipped, traits=traits, scales=scales),
            "bar": f"The best character's mean return is {best}, and that of random play is {random}.",
            "dials": [faults.get(dial, "not calibrated") for dial in cast.config.dials],
            "trouble": "",
        }


def _scales(shipped: Shipped, traits: list[str], dials: list[str]) -> dict[str, tuple[float, float]]:
    """The traits to show, each with its lowest and highest over the cast and the whole reach of its dial."""
    if not shipped.figures.characters:
        return {trait: (0, 0) for trait in traits if trait in dials or trait in traits[:MOST_TRAITS]}
    contrasts = Contrasts(shipped.figures)
    reaches = {dial.name: [value for row in dial.values for value in row] for dial in shipped.controls.dials}
    scales = {}
    for i in sorted({*contrasts.telling(MOST_TRAITS), *map(contrasts.traits.index, dials)}):
        values = [contrasts.low[i], contrasts.high[i], *reaches.get(contrasts.traits[i], [])]
        scales[contrasts.traits[i]] = (min(values), max(values))
    return scales
