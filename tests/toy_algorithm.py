"""A whole algorithm in one file: REINFORCE on each step's own reward. Nothing in it makes the characters differ."""

from dataclasses import dataclass

import numpy as np
import torch
from pydantic import Field

from duplex_sdk.algorithms.base import Algorithm, TrainingStats
from duplex_sdk.algorithms.common.collector import Collector, stored_columns
from duplex_sdk.algorithms.common.floor import enforce_floor
from duplex_sdk.algorithms.common.replay import rollout_capacity
from duplex_sdk.algorithms.common.state import join
from duplex_sdk.config import AlgorithmConfig
from duplex_sdk.config.section import Whole
from duplex_sdk.envs.world import FIRST
from duplex_sdk.networks.actor import Actor
from duplex_sdk.networks.personality import SimplexLayer
from duplex_sdk.networks.policy import Policy


class ToySettings(AlgorithmConfig):
    rollout_steps: Whole = Field(default=64, ge=2)


@dataclass(frozen=True)
class Tuning:
    adam_epsilon: float = 1e-5


TUNING = Tuning()


class LinearActor(Actor):
    def __init__(self, normaliser, style_size):
        super().__init__(normaliser)
        self.head = torch.nn.Linear(self.encoder.size + style_size, self.outputs)

    def forward(self, state, style):
        return self.head(torch.cat([self.encoder(state), style], 1))


def new_policy(layout, config):
    layer = SimplexLayer(layout, config.cast.size, tuple(config.dials))
    return Policy(layout, config.observation.history, layer, lambda norm: LinearActor(norm, layer.style_size))


class ToyLearner:
    def __init__(self, config, policy, seats, backend):
        self.policy = policy  # stays on the CPU; to use a GPU, move it and the collector to backend.device
        self.settings = ToySettings.of(config)
        columns = stored_columns(policy.layout, character=1, action=policy.layout.action_size)
        capacity = rollout_capacity(self.settings.rollout_steps, config.observation.history, seats)
        self.collector = Collector(policy, seats, columns, capacity, torch.device("cpu"))
        self.characters = np.zeros(seats, np.int64)  # who plays in each seat
        self.returns = np.full(policy.characters, np.nan)  # each character's latest

        self.adam = torch.optim.Adam(policy.actor.parameters(), self.settings.learning_rate, eps=TUNING.adam_epsilon)
        for weight in policy.actor.parameters():
            weight.grad = torch.zeros_like(weight)
        self.adam.step()  # moves nothing, but makes Adam's state, which a resume needs to find

    def set_baseline(self, episodes, time_limit):
        self.collector.set_baseline(episodes, time_limit)

    def observe(self, rows):
        for episode in self.collector.tally.add(rows):
            self.returns[self.characters[episode.seat]] = episode.score
            self.collector.curve.add(int(self.collector.steps), episode)
        born = rows.seat[rows.status == FIRST]
        self.characters[born] = torch.randint(self.policy.characters, (len(born),)).numpy()
        self.deciding = self.collector.add(rows, character=self.characters[rows.seat, None])

    @torch.no_grad()
    def act(self):
        if not len(self.deciding.positions):
            return np.empty((0, self.policy.layout.action_size), np.float32)
        actor = self.policy.actor
        output, mask = self._output_and_mask(self.deciding.positions)
        action = actor.choose(output, mask, randomness=torch.ones(1), squash=False)
        self.collector.record(self.deciding, action=action)  # before squashing, where the sticks are Gaussian
        action[:, : actor.sticks].tanh_()
        return self.policy.scaler(action).numpy()

    def learn(self, progress, idle_share=0):
        starts, ends = self.collector.new_steps()
        if len(starts) < self.settings.rollout_steps:
            return
        reward = self.collector.stored("reward", ends)[:, 0]
        distribution = self.policy.actor.distribution(*self._output_and_mask(starts))
        loss = -((reward - reward.mean()) * distribution.log_prob(self.collector.stored("action", starts))).mean()
        self.adam.zero_grad()
        loss.backward()
        self.adam.step()
        self.collector.update_statistics()

    def stats(self):
        players = [str(character) for character in range(self.policy.characters)]
        return TrainingStats(players, columns={"return": self.returns}, cast={}, learner={})

    def state(self):
        own = {"characters": self.characters, "returns": self.returns}
        adam = join(**{name: self.adam.state[weight] for name, weight in self.policy.actor.named_parameters()})
        return own | join(policy=self.policy.state_dict(), adam=adam)

    def _output_and_mask(self, positions):
        style = torch.eye(self.policy.style_size)[self.collector.stored("character", positions)[:, 0].long()]
        return self.policy.actor(self.collector.states(positions), style), self.collector.stored("mask", positions)


TOY = Algorithm(settings=ToySettings, tuning=TUNING, policy=new_policy, learner=ToyLearner, finish=enforce_floor)
