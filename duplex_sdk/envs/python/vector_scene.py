"""A Gymnasium vector environment as a Scene, in whichever way it resets its copies."""

from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv

from duplex_sdk.config import Config
from duplex_sdk.envs.code.loading import blaming_the_game
from duplex_sdk.envs.python import calls
from duplex_sdk.envs.python.masks import mask_method, with_mask
from duplex_sdk.envs.python.probe import first_reset, translator_for
from duplex_sdk.envs.scenes import SceneStep
from duplex_sdk.envs.translation.translator import given_mask, own_info
from duplex_sdk.envs.world import RUNNING, TRAINING_SEEDS
from duplex_sdk.errors import ConfigError, GameError
from duplex_sdk.spec.contexts import Setting


class VectorScene:
    def __init__(self, config: Config, env: VectorEnv) -> None:
        self.env = env
        self.borrowed = config.env.id is env
        self.mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        # A copy that resets by itself gets no options, so with a drawn context it is reset from here.
        self.by_hand = self.mode == AutoresetMode.DISABLED or bool(config.context_space.drawn)
        can_reset_some = self.mode == AutoresetMode.DISABLED or isinstance(
            env.unwrapped, SyncVectorEnv | AsyncVectorEnv
        )
        if self.by_hand and not can_reset_some:
            raise ConfigError(
                "contexts: this VectorEnv resets its copies without options, so it cannot be handed a context. "
                "Disable its autoreset, or let it report the context in its info."
            )
        with blaming_the_game():
            masked = given_mask(*first_reset(config, env)) is not None
            spaces = [env.single_observation_space, env.single_action_space]
            self.translator, ask_masks = translator_for(config, env, spaces, masked)
            self.masks = mask_method(env) if ask_masks else None
        self.copies = np.arange(env.num_envs)

    def reset(self, seed: int, context: Setting) -> None:
        # Copy i gets seed + i, so neighbouring seeds are moved apart, each on its own side of training's.
        self.seed = (seed & TRAINING_SEEDS) + seed * self.env.num_envs % TRAINING_SEEDS
        self.context = context
        self.actions: np.ndarray | None = None
        # Copies whose next step only resets them, and takes no action.
        self.resting = np.zeros(self.env.num_envs, bool)

    def send(self, actions: np.ndarray) -> None:
        self.actions = np.zeros((self.env.num_envs, actions.shape[1]))
        self.actions[~self.resting] = actions

    def receive(self) -> SceneStep:
        with blaming_the_game():
            if self.actions is not None:
                return self._step(self.actions)
            first = calls.reset(self.env, seed=self.seed, options=dict(self.context) or None)
            return self._report(self.copies, self._starts(self.copies, *first))

    def close(self) -> None:
        if not self.borrowed:
            self.env.close()

    def _step(self, flat_actions: np.ndarray) -> SceneStep:
        translator = self.translator
        fields = translator.game_actions(flat_actions)
        actions = translator.nest(fields, slice(None))
        observations, rewards, terminated, truncated, info = calls.step_vector(self.env, actions)
        info = with_mask(info, self.masks)
        done = terminated | truncated
        table = self._seen_rows(observations, fields, info, done)
        translator.write_outcomes(table, rewards, terminated, truncated)

        ended = table[done]
        if self.mode == AutoresetMode.NEXT_STEP and not self.by_hand:
            self.resting = done
        elif done.any():
            if self.by_hand:
                observations, info = calls.reset(self.env, options={**self.context, "reset_mask": done})
            table[done] = self._starts(self.copies[done], observations, info)
        copies = np.concatenate([self.copies[done], self.copies[~self.resting]])
        return self._report(copies, np.vstack([ended, table[~self.resting]]))

    def _seen_rows(self, observations: Any, fields: dict, info: dict[str, Any], done: np.ndarray) -> np.ndarray:
        """What each copy saw after its action. For one that is done, that is the last of its episode."""
        translator = self.translator
        table = translator.blank_rows(self.env.num_envs)
        for copy, observation in enumerate(translator.each_observation(self.env, observations)):
            own = own_info(info, copy)
            if done[copy] and self.mode == AutoresetMode.SAME_STEP:
                if "final_obs" not in own:
                    raise GameError("A VectorEnv that resets in the same step must give info['final_obs'].")
                observation = own["final_obs"]
                own = own.get("final_info", {})
            if self.resting[copy]:
                translator.write_observation(table[copy], observation, own)
            else:
                translator.write_step(table[copy], observation, translator.nest(fields, copy), own, done[copy])
        return table

    def _starts(self, copies: np.ndarray, observations: Any, info: dict[str, Any]) -> np.ndarray:
        table = self.translator.blank_rows(len(copies))
        each = self.translator.each_observation(self.env, observations)
        info = with_mask(info, self.masks)
        for row, copy in zip(table, copies, strict=True):
            self.translator.write_observation(row, each[copy], own_info(info, copy))
        table[:, self.translator.layout.columns["status"]] = RUNNING
        return table

    @staticmethod
    def _report(copies: np.ndarray, table: np.ndarray) -> SceneStep:
        return SceneStep(agent=copies, group=np.zeros_like(copies), team=np.zeros_like(copies), table=table)
