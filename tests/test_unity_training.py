"""Whole runs through the stand-in player, and their exports played as ML-Agents plays them."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from conftest import train_small
from safetensors.numpy import load_file
from stand_in_build import Build

import duplex_sdk
from duplex_sdk import GameError
from duplex_sdk.config.unity import UnityConfig
from duplex_sdk.envs.unity.player import Player

# isort: split
from mlagents_envs.base_env import ActionTuple

SEED, EPISODES = 77, 16


def play_as_unity_would(build, model, personalities):
    """Each agent's first episode, on bare mlagents-envs. The model is fed every sensor, by position."""
    session, scores, who, playing = onnxruntime.InferenceSession(model), [], {}, set()
    player = Player(build.path, UnityConfig(), 0, graphics=False, seed=0)
    try:
        player.reset({"duplex_seed": SEED})
        env, [key] = player.env, player.env.behavior_specs
        while playing or not scores:
            deciding, finished = env.get_steps(key)
            for steps in (finished, deciding):
                for agent, reward in zip(steps.agent_id, steps.reward, strict=True):
                    if agent in playing:
                        scores[who[agent]] += reward
                    elif agent not in who and len(who) < len(personalities):
                        who[agent] = len(scores)
                        scores.append(0.0)
                        playing.add(agent)
                playing -= set(finished.agent_id)
            if len(deciding):
                sensors = [*deciding.obs[:-1], personalities[[who.get(agent, 0) for agent in deciding.agent_id]]]
                inputs = {f"obs_{i}": values for i, values in enumerate(sensors)}
                inputs["action_masks"] = 1 - np.hstack(deciding.action_mask).astype(np.float32)
                outputs = ["deterministic_continuous_actions", "deterministic_discrete_actions"]
                env.set_actions(key, ActionTuple(*session.run(outputs, inputs)))
            env.step()
    finally:
        player.stop(patient=True)
    return np.array(scores)


def remembered(run):
    chunks = [load_file(file) for file in sorted((run / "replay").iterdir())]
    return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in ("table", "previous")}


def test_a_cast_learns_the_arena_and_its_export_plays_the_same_scene_as_well(tmp_path, run):
    settings = ["cast.size=2", "cast.quality_floor=0.5"]
    settings += ["algorithm.width=64", "algorithm.batch_size=128", "algorithm.steps_per_update=12"]
    cast = train_small(Build(tmp_path / "training", "arena").id, run, *settings, steps=20_000)
    figures = cast.evaluate(EPISODES, SEED)
    returns = np.array([character.mean_return for character in figures.characters])
    assert returns.mean() > figures.random_return + 20  # random play scores about 50, give or take 5

    model = cast.export(tmp_path / "fighter.onnx", target="mlagents")
    characters = json.loads(model.with_suffix(".json").read_text())["characters"]
    personalities = np.float32([character["personality"] for character in characters]).repeat(EPISODES, 0)
    game = Build(tmp_path / "game", "arena", personality=personalities.shape[1])
    assert play_as_unity_would(game, model, personalities).reshape(2, -1).mean(1) == pytest.approx(returns, rel=0.05)


def test_a_run_outlives_its_players_and_resumes_without_a_false_transition(tmp_path, run):
    build, settings = Build(tmp_path, "clocks", fates=[("crash", 100)] * 3), ["cast.size=2"]
    with pytest.raises(GameError, match="--resume"):
        train_small(build.id, run, *settings, steps=1000)
    saved = remembered(run)["table"]
    assert len(saved) > 400

    cast = train_small(build.id, run, *settings, steps=1000, resume=True)
    replay = remembered(run)
    assert np.array_equal(replay["table"][: len(saved)], saved)
    clock, linked = replay["table"][:, cast.policy.layout.obs_columns.start], replay["previous"] >= 0
    assert linked.sum() >= 1000
    assert np.array_equal(clock[linked], clock[replay["previous"][linked]] + 1)
    assert not clock[~linked].any()
    assert not build.survivors()


def test_cameras_lists_teams_and_contexts_train_and_export_in_sensor_order(tmp_path, run):
    build = Build(tmp_path, "clocks", lengths=[2] * 16, teams=2, lavish=True)
    contexts = {"wind": {"range": [0, 2]}}
    cast = train_small(build.id, run, "cast.size=2", steps=300, contexts=contexts)
    session = onnxruntime.InferenceSession(cast.export(tmp_path / "clock.onnx", target="mlagents"))
    shapes = [[3], [3, 20, 24], [3, 2], [1], [1], [1], [cast.policy.personalities().shape[1]]]
    assert {each.name: each.shape[1:] for each in session.get_inputs()} == {f"obs_{i}": s for i, s in enumerate(shapes)}


def test_check_tries_the_sample_config_on_a_player(tmp_path):
    sensors = [["VectorSensor_size8", [0] * 8], ["zz_trait_shots", 0], ["zz_trait_speed", 1]]
    guard = {"agent": 1, "behaviour": "Guard?team=0", "sees": sensors}
    build = Build(tmp_path, "script", ticks=[[guard, guard | {"end": "interrupted", "reward": 3}]])
    checkup = duplex_sdk.check(Path(__file__).parents[1] / "samples/unity.yaml", overrides=[f"env.id={build.id}"])
    assert (checkup.layout.traits, checkup.random_return) == (("speed", "shots", "height"), 3)
    assert len(build.events("launch")) == 2
