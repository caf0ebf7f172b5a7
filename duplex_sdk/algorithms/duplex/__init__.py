"""DUPLEX (Leon et al., 2024): SAC with successor features, whose characters move apart above a quality floor.

DOMiNO (Zahavy et al., 2022) is the same learner with another constraint.
"""

from functools import partial

from duplex_sdk.algorithms.base import Algorithm
from duplex_sdk.algorithms.common.floor import enforce_floor
from duplex_sdk.algorithms.duplex.constraints import Lagrangian, SoftBound
from duplex_sdk.algorithms.duplex.learner import DuplexLearner
from duplex_sdk.algorithms.duplex.networks import new_policy
from duplex_sdk.algorithms.duplex.settings import DuplexSettings
from duplex_sdk.algorithms.duplex.tuning import TUNING
from duplex_sdk.algorithms.duplex.warm_start import start_warm

DUPLEX = Algorithm(
    settings=DuplexSettings,
    tuning=TUNING,
    policy=new_policy,
    learner=partial(DuplexLearner, constraint=SoftBound),
    finish=enforce_floor,
    warm_start=start_warm,
)
DOMINO = DUPLEX._replace(learner=partial(DuplexLearner, constraint=Lagrangian))
