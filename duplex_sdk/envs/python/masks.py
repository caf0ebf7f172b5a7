"""Masks that a game gives from a method, `action_masks()`, as Stable-Baselines3 reads them."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

from duplex_sdk.envs.python.calls import by_agent
from duplex_sdk.envs.python.wrappers import layers
from duplex_sdk.spec.inputs import MASK

METHOD = "action_masks"

MaskMethod = Callable[..., Any]


def mask_method(env: Any) -> MaskMethod | None:
    """The game's method, through any wrappers. A vector environment's gives a mask for each copy."""
    for layer in layers(env):
        if callable(inspect.getattr_static(layer, METHOD, None)):  # some wrappers warn when they pass a name on
            return getattr(layer, METHOD)
        if isinstance(layer, SyncVectorEnv | AsyncVectorEnv) and all(layer.call("has_wrapper_attr", METHOD)):
            return partial(layer.call, METHOD)
    return None


def agent_mask_method(env: Any) -> MaskMethod | None:
    """A PettingZoo game's method as a function of the agent. It may take the agent, or else give a dict by agent."""
    method = mask_method(env)
    if method is None or inspect.signature(method).parameters:
        return method
    return lambda agent: by_agent(f"the result of {METHOD}()", method()).get(agent)


def with_mask(info: Mapping[str, Any], method: MaskMethod | None, *agent: Any) -> Any:
    return info if method is None else {**info, MASK: method(*agent)}
