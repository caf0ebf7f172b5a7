"""ADAP (Derek and Isola, 2021): PPO for a whole population, whose latents are made to act differently."""

from duplex_sdk.algorithms.adap.learner import AdapLearner
from duplex_sdk.algorithms.adap.networks import new_policy
from duplex_sdk.algorithms.adap.selection import select_latents
from duplex_sdk.algorithms.adap.settings import AdapSettings
from duplex_sdk.algorithms.adap.tuning import TUNING
from duplex_sdk.algorithms.base import Algorithm

ADAP = Algorithm(settings=AdapSettings, tuning=TUNING, policy=new_policy, learner=AdapLearner, finish=select_latents)
