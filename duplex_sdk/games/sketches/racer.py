"""The racer, from above."""

from typing import Any

import numpy as np

from duplex_sdk.games import racer, track
from duplex_sdk.games.sketches.strokes import AMBER, OWN, RED, WHITE, Drawing, Scenery, stroke

BRAKING = 0.3  # of full pedal, from which the brake light shows


class RacerSketch:
    """Follows one race."""

    TRAFFIC = "#9aa3af"
    rate = round(1 / racer.TICK)
    scenery = Scenery(
        view=(-112, -66, 228, 132),
        ground="#1b2a22",
        strokes=[
            stroke(colour, 2 * track.HALF_WIDTH + kerb, *track.position(np.linspace(0, track.LAP, 200), 0))
            for colour, kerb in (("#5d6a66", 1.2), ("#2c3138", 0))
        ],
        key={"traffic": TRAFFIC, "braking": RED, "touching traffic": AMBER},
    )

    def __init__(self, game: racer.Racer) -> None:
        self.game = game
        self.place = track.position(game.along, game.offset)[0]

    def draw(self, info: dict[str, Any]) -> Drawing:
        game = self.game
        before = self.place
        along = np.append(game.along[0], game.traffic_along[0])
        offset = np.append(game.offset[0], game.traffic_offset[0])
        places = track.position(along, offset)
        # Round ends add the car's width to its length.
        noses = (track.position(along, offset + 1) - places) * -0.5j * (racer.CAR_LENGTH - racer.CAR_WIDTH)
        noses[0] *= np.exp(1j * game.heading[0])
        own, *traffic = zip(places - noses, places + noses, strict=True)
        self.place = places[0]

        marks = [stroke(OWN, 0.8, before, self.place)]
        if info.get("braking", 0) > BRAKING:
            marks.append(stroke(RED, 2.2, before))
        if info.get("contact"):
            marks.append(stroke(AMBER, 2.2, before))
        cars = [stroke(self.TRAFFIC, racer.CAR_WIDTH, *ends) for ends in traffic]
        player = stroke(WHITE, racer.CAR_WIDTH + 1.6, *own), stroke(OWN, racer.CAR_WIDTH + 0.4, *own)
        return Drawing(marks, [*cars, *player])
