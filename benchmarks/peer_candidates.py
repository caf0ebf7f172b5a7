"""The peers' algorithms and settings for each game of the suite, the most promising first.

"Zoo" in a name marks RL Baselines3 Zoo's settings for that game. The Zoo tunes for return within a number of steps, so
the others trade steps for time: more copies of the game, larger batches, fewer updates and n-step returns.
"""

from typing import Any, NamedTuple

ENDLESS = 10**8  # the steps that a peer is asked for; DQN's exploration is a fraction of them
# What both libraries take. Stable-Baselines3 has neither a policy delay nor layer normalisation.
SAC: dict[str, Any] = {
    "n_steps": 3,
    "learning_rate": 1e-3,
    "tau": 0.01,
    "ent_coef": "auto_0.1",
    "learning_starts": 5000,
    "gradient_steps": 4,
}


class Candidate(NamedTuple):
    library: str
    algorithm: str
    copies: int
    settings: dict[str, Any]
    scale_observations: bool = True
    scale_rewards: bool = False


def on_policy(library: str, algorithm: str, copies: int, **settings: Any) -> Candidate:
    return Candidate(library, algorithm, copies, settings, scale_rewards=True)


def quick_ppo(library: str, copies: int = 16, **changes: Any) -> Candidate:
    settings = {"n_steps": 128, "batch_size": 256, "n_epochs": 6, "learning_rate": 1e-3, "ent_coef": 0.01}
    return on_policy(library, "PPO", copies, **settings | changes)


def quick_sac(width: int = 128, copies: int = 12, **changes: Any) -> Candidate:
    """Tuned on Walker2d."""
    network = {"net_arch": [width, width], "layer_norm": True}
    settings = SAC | {"policy_delay": 2, "policy_kwargs": network}
    return Candidate("sbx", "SAC", copies, settings | changes)


def quick_dqn(exploring_steps: int, **changes: Any) -> Candidate:
    settings = {"n_steps": 5, "batch_size": 128, "learning_starts": 1000, "train_freq": 8, "gradient_steps": 16}
    settings |= {"exploration_fraction": exploring_steps / ENDLESS, "policy_kwargs": {"net_arch": [128, 128]}}
    return Candidate("sbx", "DQN", 8, settings | changes)


SB3 = "stable_baselines3"
CARTPOLE = {"n_steps": 32, "batch_size": 256, "gae_lambda": 0.8, "gamma": 0.98, "n_epochs": 20, "learning_rate": 1e-3}
SPREAD: dict[str, Any] = {"n_steps": 50, "batch_size": 300, "gamma": 0.95, "n_epochs": 8}
# For a game from the command line.
GENERAL = {"SB3 PPO": quick_ppo(SB3), "SBX PPO": quick_ppo("sbx")}

CANDIDATES: dict[str, dict[str, Candidate]] = {
    "CartPole": {"SB3 PPO, Zoo, constant rates": Candidate(SB3, "PPO", 8, CARTPOLE, scale_observations=False)},
    "MountainCarContinuous": {
        "SB3 PPO": quick_ppo(SB3, ent_coef=0.0, use_sde=True, sde_sample_freq=16),
        "SB3 A2C, Zoo": on_policy(
            SB3,
            "A2C",
            4,
            n_steps=100,
            use_sde=True,
            sde_sample_freq=16,
            policy_kwargs={"log_std_init": 0.0, "ortho_init": False},
        ),
    },
    "simple_spread": {"SB3 PPO": quick_ppo(SB3, **SPREAD), "SBX PPO": quick_ppo("sbx", **SPREAD)},
    "DoorKey": {
        "SBX PPO": quick_ppo("sbx"),
        "SB3 PPO, Zoo": on_policy(SB3, "PPO", 8, n_steps=128, learning_rate=2.5e-4),
    },
    "MountainCar": {
        "SBX DQN": quick_dqn(
            24_000,
            learning_rate=4e-3,
            gamma=0.98,
            buffer_size=10_000,
            target_update_interval=600,
            exploration_final_eps=0.07,
        ),
        "SBX PPO, Zoo": on_policy("sbx", "PPO", 16, n_steps=16, gae_lambda=0.98, n_epochs=4),
    },
    "LunarLander": {
        "SBX PPO": quick_ppo("sbx", n_steps=256, gamma=0.999, gae_lambda=0.98),
        "SBX DQN": quick_dqn(
            12_000,
            learning_rate=6.3e-4,
            gamma=0.995,
            buffer_size=50_000,
            target_update_interval=250,
            exploration_final_eps=0.1,
        ),
    },
    "Swimmer": {
        "SBX SAC": quick_sac(gamma=0.999, n_steps=10, gradient_steps=2),
        "SBX PPO, Zoo": on_policy(
            "sbx", "PPO", 4, gamma=0.9999, n_steps=1024, batch_size=256, learning_rate=6e-4, gae_lambda=0.98
        ),
    },
    "HalfCheetah": {
        "SBX SAC": quick_sac(n_steps=1, gradient_steps=6),
        "SBX SAC, wide": quick_sac(256, n_steps=1),
    },
    "Walker2d": {"SBX SAC": quick_sac(), "SBX SAC, wide": quick_sac(256)},
    "Arena": {
        "SBX PPO": quick_ppo(
            "sbx", 128, n_steps=64, batch_size=512, n_epochs=4, ent_coef=0.0, policy_kwargs={"net_arch": [128, 128]}
        ),
        "SBX SAC": quick_sac(copies=32, gamma=0.98),
    },
    "Ant": {"SBX SAC": quick_sac(), "SBX SAC, one-step": quick_sac(n_steps=1)},
}


def candidates(game: str) -> dict[str, Candidate]:
    return CANDIDATES.get(game, GENERAL)
