"""Gymnasium's Walker2d and Ant bodies, told to walk or to jump forward under a gravity that varies.

The tasks, rewards and ranges are this project's own; docs/multitask.md gives them.
"""

from copy import copy
from importlib.resources import files
from importlib.util import find_spec
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from duplex_sdk.errors import ConfigError
from duplex_sdk.games.vectorised import Solo, restarting, settings_of

TASKS = ("walk", "jump")
STEPS = 300
SUBSTEPS = 5
UPRIGHT_PAY = 0.2
EFFORT_COST = 0.05
GROUNDED = 0.03  # metres from the floor within which a body counts as on it
JOINT_SPEED_LIMIT = 10  # in the observation, where an impact would otherwise drown the rest


class Body(NamedTuple):
    file: str
    timestep: float
    gear: float  # of every motor
    root: int  # how many of MuJoCo's first positions are places on the floor, which the observation leaves out
    start_noise: float
    lowest: float  # the torso's height, and
    most_tilt: float  # its angle from upright, beyond which the body has fallen
    pace: float  # the speed that earns full pay
    leap: float  # the height of the body's lowest point that does
    run_up: float  # the share that a jumper earns on the ground, so that it runs rather than stands until it can leap
    far_limbs: range  # as seen from the side


BODIES = {
    "walker": Body(
        file="walker2d_v5.xml",
        timestep=0.004,
        gear=100,
        root=1,
        start_noise=0.005,
        lowest=0.7,
        most_tilt=1.0,
        pace=2.5,
        leap=0.25,
        run_up=0.4,
        far_limbs=range(4, 7),
    ),
    "ant": Body(
        file="ant.xml",
        timestep=0.006,
        gear=70,
        root=2,
        start_noise=0.1,
        lowest=0.27,
        most_tilt=1.4,
        pace=1.5,
        leap=0.2,
        run_up=0.2,
        far_limbs=range(1, 7),
    ),
}


class Locomotion(VectorEnv):
    """Many separate bodies. `reset` also takes the task, gravity and ceiling as options."""

    metadata = {"autoreset_mode": AutoresetMode.DISABLED}

    def __init__(
        self, num_envs: int = 1, body: str = "walker", task: str = "walk", gravity: float = 9.81, ceiling: float = 100
    ) -> None:
        if find_spec("mujoco") is None:
            raise ConfigError("The walker and the ant need MuJoCo. Install this package's extra: duplex-sdk[mujoco].")
        import mujoco

        self.mujoco = mujoco
        self.num_envs = num_envs
        self.body = BODIES[body]
        self.usual = {"task": task, "gravity": gravity, "ceiling": ceiling}
        model = _build(mujoco, self.body)
        self.models = [copy(model) for _ in range(num_envs)]
        self.states = [mujoco.MjData(model) for _ in range(num_envs)]
        self.tick = SUBSTEPS * self.body.timestep
        self.limbs = np.flatnonzero(model.geom_type != mujoco.mjtGeom.mjGEOM_PLANE)  # capsules and spheres
        self.radii, self.half_lengths = model.geom_size[self.limbs, :2].T
        self.single_observation_space = gym.spaces.Box(-np.inf, np.inf, (model.nq - self.body.root + model.nv + 1,))
        self.single_action_space = gym.spaces.Box(-1, 1, (model.nu,))
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.jumping = np.zeros(num_envs, bool)
        self.steps = np.zeros(num_envs, int)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict[str, Any]]:
        for match, random in restarting(self.num_envs, seed, options):
            self._restart(match, random, **settings_of(match, self.num_envs, self.usual, options))
        observations, _, _ = self._look()
        return observations, {}

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        body = self.body
        speed = np.empty(self.num_envs)
        for match, (model, state, action) in enumerate(zip(self.models, self.states, actions, strict=True)):
            before = state.qpos[0]
            state.ctrl = action
            self.mujoco.mj_step(model, state, SUBSTEPS)
            speed[match] = (state.qpos[0] - before) / self.tick
        self.steps += 1
        observations, clearance, upright = self._look()
        airborne = clearance > GROUNDED
        leaping = np.interp(clearance, (GROUNDED, body.leap), (body.run_up, 1))
        walking = np.where(airborne, 0, 1)
        progress = (speed / body.pace).clip(-1, 1) * np.where(self.jumping, leaping, walking)
        rewards = UPRIGHT_PAY + progress - EFFORT_COST * np.square(actions).mean(1)
        fallen = (observations[:, 0] < body.lowest) | (upright < np.cos(body.most_tilt))
        info = {"speed": speed, "airborne": airborne.astype(float), "clearance": clearance}
        return observations, rewards, fallen, self.steps >= STEPS, info

    def bones(self) -> np.ndarray:
        """The two ends of each limb, as [copy, end, limb, xyz]."""
        centres = np.array([state.geom_xpos for state in self.states])[:, self.limbs]
        halves = np.array([state.geom_xmat for state in self.states])[:, self.limbs, 2::3] * self.half_lengths[:, None]
        return np.stack([centres - halves, centres + halves], 1)

    def _restart(self, match: int, random: np.random.Generator, task: str, gravity: float, ceiling: float) -> None:
        if task not in TASKS:
            raise ConfigError(f"The task should be {' or '.join(TASKS)}; got {task!r}.")
        model = self.models[match]
        state = self.states[match]
        noise = self.body.start_noise
        model.opt.gravity[2] = -gravity
        self.mujoco.mj_resetData(model, state)
        state.mocap_pos[0, 2] = ceiling
        state.qpos += random.uniform(-noise, noise, model.nq)
        state.qvel += random.uniform(-noise, noise, model.nv)
        self.mujoco.mj_forward(model, state)
        self.jumping[match] = task == "jump"
        self.steps[match] = 0

    def _look(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The observations, the height of each body's lowest point, and the cosine of its tilt."""
        clearance = (self.bones()[..., 2] - self.radii).min((1, 2))
        places = np.array([state.qpos for state in self.states])[:, self.body.root :]
        speeds = np.array([state.qvel for state in self.states]).clip(-JOINT_SPEED_LIMIT, JOINT_SPEED_LIMIT)
        upright = np.array([state.xmat[1, 8] for state in self.states])
        return np.column_stack([places, speeds, clearance]).astype(np.float32), clearance, upright


def solo_locomotion(**settings: Any) -> Solo:
    return Solo(Locomotion(1, **settings))


def _build(mujoco: Any, body: Body) -> Any:
    spec = mujoco.MjSpec.from_string(files("gymnasium").joinpath("envs/mujoco/assets", body.file).read_text())
    for unseen in (*spec.textures, *spec.materials):  # nothing here is drawn by MuJoCo, and each copy would hold them
        spec.delete(unseen)
    spec.geom("floor").material = ""
    # A quarter of the work of the files' Runge-Kutta.
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    spec.option.timestep = body.timestep
    for motor in spec.actuators:
        motor.gear[0] = body.gear
    ceiling = spec.worldbody.add_body(mocap=True, quat=[0, 1, 0, 0])
    ceiling.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1], conaffinity=1)
    return spec.compile()
