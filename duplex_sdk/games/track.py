"""The racer's circuit. Positions on it are metres along the centre line and metres to its left."""

import numpy as np

HALF_WIDTH = 7.0
CORNERS = (-90 - 50j, 92 - 50j, 100 + 18j, 62 + 58j, 10 - 2j, -24 + 2j, -52 + 54j, -100 + 42j)  # x + iy
POINTS = 1024
ROUNDING = 30


def _centre_line() -> tuple[float, np.ndarray]:
    """The lap's length, and evenly spaced points on it: the corners, joined up and blurred into bends."""
    curve = _evenly_spaced(np.array(CORNERS))[1]
    blur = np.exp(-2 * (np.pi * ROUNDING * np.fft.fftfreq(POINTS)) ** 2)
    return _evenly_spaced(np.fft.ifft(np.fft.fft(curve) * blur))


def _evenly_spaced(loop: np.ndarray) -> tuple[float, np.ndarray]:
    closed = np.append(loop, loop[0])
    along = np.append(0, np.abs(np.diff(closed)).cumsum())
    return along[-1], np.interp(np.linspace(0, along[-1], POINTS, endpoint=False), along, closed)


LAP, CENTRE = _centre_line()
_ahead = np.roll(CENTRE, -1) - np.roll(CENTRE, 1)
TANGENT = _ahead / np.abs(_ahead)
CURVATURE = np.angle(np.roll(TANGENT, -1) / np.roll(TANGENT, 1)) / (2 * LAP / POINTS)


def curvature(along: np.ndarray) -> np.ndarray:
    """One over the bend's radius; positive to the left."""
    return CURVATURE[(along * (POINTS / LAP)).astype(int) % POINTS]


def position(along: np.ndarray, offset: np.ndarray | float) -> np.ndarray:
    """Map coordinates, as complex numbers."""
    marks = np.linspace(0, LAP, POINTS, endpoint=False)
    centre = np.interp(along, marks, CENTRE, period=LAP)
    tangent = np.interp(along, marks, TANGENT, period=LAP)
    return centre + 1j * tangent * offset
