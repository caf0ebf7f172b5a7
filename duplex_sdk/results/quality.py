"""The one formula for quality."""

from typing import Any

import numpy as np


def quality(returns: Any, best: Any, random: Any) -> Any:
    """(return − random) / (best − random), for numbers or arrays. It is 0 where the best does not beat random play."""
    span = np.subtract(best, random)
    return (returns - random) / np.where(span > 0, span, np.inf)
