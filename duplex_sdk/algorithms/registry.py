"""The one place that tells algorithms apart."""

from duplex_sdk.algorithms.adap import ADAP
from duplex_sdk.algorithms.base import Algorithm
from duplex_sdk.algorithms.duplex import DOMINO, DUPLEX
from duplex_sdk.config import AlgorithmConfig, Config

ALGORITHMS: dict[str, Algorithm] = {  # by algorithm.name
    "duplex": DUPLEX,
    "domino": DOMINO,
    "adap": ADAP,
}


def algorithm_of(config: Config) -> Algorithm:
    return ALGORITHMS[config.algorithm.name]


def algorithm_settings() -> dict[str, type[AlgorithmConfig]]:
    """For reading a config."""
    return {name: algorithm.settings for name, algorithm in ALGORITHMS.items()}
