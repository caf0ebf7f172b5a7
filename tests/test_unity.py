"""What a Unity scene's agents report, through real gRPC and the real mlagents-envs, as the learner gets it."""

from functools import reduce
from operator import add

import numpy as np
import pytest
from stand_in_build import Build, reports
from wine import UNDER_WINE

from duplex_sdk import ConfigError, GameError
from duplex_sdk.envs.episodes import Tally
from duplex_sdk.envs.world import FIRST, RUNNING, TERMINATED, TRUNCATED
from duplex_sdk.evaluation.rollouts import play
from duplex_sdk.spec.spaces import Sensor

ENDED, INTERRUPTED = {"end": "terminated"}, {"end": "interrupted"}


def npc(agent, sees, reward=0, **fields):
    return {"agent": agent, "sees": sees, "reward": reward, **fields}


def play_script(folder, ticks, *overrides, **options):
    """The report for each tick that is not empty."""
    with Build(folder, "script", ticks=ticks, **options).open(*overrides) as world:
        return reports(world, len([tick for tick in ticks if tick]) - 1)


def told(rows):
    return list(zip(rows.status, rows["observation"][:, 0], rows["reward"][:, 0], strict=True))


def transitions(heard):
    """(observation, reward, next observation, status), joined by seat as replay joins them."""
    pending, made = {}, []
    for rows in heard:
        for seat, (status, seen, reward) in zip(rows.seat, told(rows), strict=True):
            if status != FIRST:
                made.append((pending.pop(seat), reward, seen, status))
            if status <= RUNNING:
                pending[seat] = seen
    return made


def test_a_step_may_hold_one_terminal_and_no_decision(tmp_path):
    heard = play_script(tmp_path, [[npc(1, 10), npc(2, 20)], [npc(2, 21, 5, **ENDED)], [npc(1, 11, 1)]])
    assert [told(rows) for rows in heard[1:]] == [[(TERMINATED, 21, 5)], [(RUNNING, 11, 1)]]


def test_each_agent_completes_its_own_transition_in_whatever_order_they_report(tmp_path):
    ticks = [[npc(7, 10), npc(300, 20)], [npc(300, 21, 2), npc(7, 11, 1)], [npc(7, 12, 3)], [npc(300, 22, 4)]]
    expected = [(20, 2, 21, RUNNING), (10, 1, 11, RUNNING), (11, 3, 12, RUNNING), (21, 4, 22, RUNNING)]
    assert transitions(play_script(tmp_path, ticks)) == expected


def test_workers_that_use_the_same_ids_stay_apart(tmp_path):
    with Build(tmp_path, "clocks").open("env.workers=2") as world:
        first = world.start([0, 1], restart=True)
        world.send(np.array([[0.125], [0.25], [0.5], [1]]))
        second = world.receive()
    assert len(set(first.seat)) == 4
    assert second.seat.tolist() == first.seat.tolist()
    assert second["reward"][:, 0].tolist() == [0.125, 0.25, 0.5, 1]


def test_an_id_in_both_batches_closes_one_episode_and_then_opens_the_next(tmp_path):
    heard = play_script(tmp_path, [[npc(1, 10)], [npc(1, 50), npc(1, 11, 2, **ENDED)], [npc(1, 51, 3)]])
    assert told(heard[1]) == [(TERMINATED, 11, 2), (FIRST, 50, 0)]
    assert transitions(heard) == [(10, 2, 11, TERMINATED), (50, 3, 51, RUNNING)]
    assert heard[1].match[0] != heard[1].match[1]


def test_changing_ids_leave_nothing_behind(tmp_path):
    lives = [[npc(1000 * i, i, **ENDED), npc(1000 * (i + 1), 0)] for i in range(1, 20)]
    heard = play_script(tmp_path, [[npc(1000, 0)], *lives])
    assert transitions(heard) == [(0, 0, i, TERMINATED) for i in range(1, 20)]
    assert len(set(reduce(add, heard).seat)) == 2


def test_an_interruption_is_a_truncation_and_keeps_the_last_observation(tmp_path):
    heard = play_script(tmp_path, [[npc(1, 10), npc(2, 20)], [npc(1, 11, **INTERRUPTED), npc(2, 21, **ENDED)]])
    assert told(heard[1]) == [(TRUNCATED, 11, 0), (TERMINATED, 21, 0)]


def test_a_terminal_with_nothing_pending_and_a_first_decisions_reward_are_ignored(tmp_path):
    heard = play_script(tmp_path, [[npc(1, 99, 9, **ENDED)], [npc(1, 10, 9, group_reward=9)], [npc(1, 11, 1)]])
    assert [told(rows) for rows in heard] == [[], [(FIRST, 10, 0)], [(RUNNING, 11, 1)]]


def test_a_reset_drops_open_episodes_and_an_ended_episode_needs_none(tmp_path):
    build = Build(tmp_path, "clocks")
    with build.open() as world:
        before = len(build.events("reset"))
        heard = reports(world, 7) + reports(world, 1)
    assert len(build.events("reset")) == before + 2
    assert told(heard[8]) == [(FIRST, 0, 0)] * 2
    assert all(after == seen + 1 for seen, _, after, _ in transitions(heard))


def test_a_transition_is_one_decision_however_many_ticks_it_took(tmp_path):
    others = [[npc(2, 20 + i)] for i in range(4)]
    heard = play_script(tmp_path, [[npc(1, 10)], [], [], *others, [npc(1, 11, 6)], [npc(1, 12, 1, **ENDED)]])
    tally = Tally(heard[0].layout, 2)
    [episode] = [episode for rows in heard for episode in tally.add(rows)]
    assert (episode.length, episode.score) == (2, 7)


def test_every_member_gets_the_whole_group_reward_and_the_group_is_one_match(tmp_path):
    squad = {"group_id": 4, "group_reward": 10}
    ticks = [[npc(1, 0, **squad), npc(2, 0, **squad), npc(3, 0), npc(4, 0)]]
    first, second = play_script(tmp_path, [*ticks, [npc(1, 1, 1, **squad, **ENDED), npc(2, 1, 2, **squad), npc(3, 1)]])
    assert second["reward"][:, 0].tolist() == [11, 12, 0]
    assert first.match[0] == first.match[1]
    assert len(set(first.match)) == 3


@pytest.mark.parametrize(
    ("bad", "place"),
    [
        (npc(5, [["eye", [0, float("nan")]]]), "agent 5: eye.1 is nan"),
        (npc(5, [["eye", [0, 0]]], float("inf")), "agent 5: the reward is inf"),
    ],
)
def test_a_number_that_is_not_finite_names_its_agent_and_its_sensor(tmp_path, bad, place):
    with pytest.raises(GameError, match=rf"Npc\?team=0, {place}"):
        play_script(tmp_path, [[npc(4, [["eye", [0, 0]]])]] * 40 + [[bad]])


def test_hybrid_actions_reach_their_agents_and_masks_flip(tmp_path):
    tick = [npc(1, 0, forbidden=[False, True, False, True, False]), npc(2, 0), npc(3, 0, behaviour="Other?team=0")]
    build = Build(tmp_path, "script", ticks=[tick], sticks=2, branches=[3, 2])
    with build.open("env.unity.behaviour=Npc") as world:
        rows = world.start([0], restart=True)
        world.send(np.array([[0.5, -1, 2, 1], [0.25, 1, 1, 0]]))
        world.receive()
    assert [field.name for field in rows.layout.actions] == ["action.continuous", "action.discrete"]
    assert rows["mask"].tolist() == [[1, 0, 1, 0, 1], [1] * 5]
    assert build.events("actions")[-1]["actions"] == {"1": [0.5, -1, 2, 1], "2": [0.25, 1, 1, 0], "3": [0, 0, 0, 0]}


def test_sensors_keep_unitys_order_and_ours_are_hidden(tmp_path):
    with Build(tmp_path, "clocks", lengths=[5], lavish=True).open() as world:
        rows, layout = reports(world, 2, action=0.5)[-1], world.layout
    seen = {field.name: (field.kind, rows.table[0, place]) for field, place in layout.observation_columns.items()}
    assert {name: kind for name, (kind, _) in seen.items()} == {
        "observation.clock": "numbers",
        "observation.Camera/front ä": "image",
        "observation.near.by": "entities",
        "observation.clock_2": "numbers",
    }
    assert seen["observation.Camera/front ä"][1] == pytest.approx(20 / 255)
    assert seen["observation.clock_2"][1] == -2
    hidden = ["zz_trait_effort", "zzz_context", "zzz_personality"]
    assert [sensor.name for sensor in layout.sensors] == ["clock", "Camera/front ä", "near.by", "clock_2", *hidden]
    assert (layout.traits, rows["traits"].tolist()) == (("effort",), [[0.5]])


def test_traits_come_from_the_component_a_sensor_or_a_function(tmp_path):
    def blend(observation, action, info):
        return observation["clock"][0] + 10 * action["continuous"][0] + 100 * info["effort"]

    traits = {"effort": {"info": "effort"}, "age": {"observation": "near.by.0"}, "blend": blend}
    with Build(tmp_path, "clocks", lengths=[2], lavish=True).open(traits=traits) as world:
        heard = reports(world, 2, action=0.5)
    assert reduce(add, heard)["traits"].tolist() == [[0, 0, 0], [0.5, 1, 56], [0.5, 2, 57], [0, 0, 0]]


def test_a_trait_that_the_component_lacks_is_refused(tmp_path):
    with pytest.raises(ConfigError, match=r"traits.pace: Clock reports effort\. Add speed to the Traits component"):
        Build(tmp_path, "clocks", lavish=True).open(traits={"pace": {"info": "speed"}})


def test_a_grid_beyond_the_range_of_pixels_is_refused(tmp_path):
    with pytest.raises(GameError, match=r"Scene 0.*grid holds values from 0 to 3.*image from 0 to 1"):
        play_script(tmp_path, [[npc(1, [["grid", (3 * np.eye(8))[..., None].tolist()]])]])


def test_a_context_holds_for_a_workers_scene_and_no_transition_spans_a_change(tmp_path):
    build = Build(tmp_path, "clocks")
    contexts = {"wind": {"range": [1, 2]}, "weapon": {"choices": ["sword", "bow"]}}
    settings = ["env.workers=2", "env.unity.parameters.slope=0.5", "env.unity.time_scale=7"]
    with build.open(*settings, contexts=contexts) as world:
        heard = reports(world, 30)
    rows, held = reduce(add, heard), {}
    assert rows["context"][:, 0] == pytest.approx(rows["observation"][:, 1])
    assert len(set(heard[0]["context"][:, 0])) == 2
    assert len(set(rows["context"][:, 0])) >= 10
    for seat, status, context in zip(rows.seat, rows.status, rows["context"].tolist(), strict=True):
        assert status == FIRST or held[seat] == context
        held[seat] = context

    resets = build.events("reset")
    assert {(reset["time_scale"], reset["parameters"]["slope"]) for reset in resets} == {(7, 0.5)}
    sent = {(reset["parameters"]["wind"], reset["parameters"]["weapon"]) for reset in resets}
    assert {(float(np.float32(wind)), bow) for wind, _, bow in rows["context"]} <= sent


def test_one_of_two_teams_is_played_by_the_opponent(tmp_path):
    build = Build(tmp_path, "script", ticks=[[npc(1, [["blue", 1]]), npc(2, [["red", 2]], behaviour="Npc?team=3")]])
    with build.open(env={"opponent": lambda seen, mask: {"continuous": [-0.25]}}) as world:
        sides = []
        for seed in (0, 1):
            sides += world.start([seed], restart=False)["observation"][:, 0].tolist()
            world.send(np.array([[0.5]]))
            world.receive()
            assert sorted(build.events("actions")[-1]["actions"].values()) == [[-0.25], [0.5]]
    assert sides == [2, 1]


def test_one_player_evaluates_the_cast_on_both_sides(tmp_path):
    sides = {}

    def player(rows, places):
        for place, side in zip(places.tolist(), rows["observation"][:, 0].tolist(), strict=True):
            sides.setdefault(place, side)
        return np.zeros((len(rows), world.layout.action_size))

    agents = [npc(1, 1), npc(2, 1), *(npc(agent, 2, behaviour="Npc?team=3") for agent in (3, 4))]
    with Build(tmp_path, "script", ticks=[agents]).open("env.max_episode_steps=2") as world:
        assert len(play(world, player, range(4))) == 4
    assert sides[0] == sides[2] != sides[1] == sides[3]


@pytest.mark.parametrize(("setting", "agents"), [("env.teams=[]", 2), ("env.unity.behaviour=Clock?team=1", 1)])
def test_teams_can_be_trained_as_allies_or_alone(tmp_path, setting, agents):
    with Build(tmp_path, "clocks", teams=2).open(setting) as world:
        rows = world.start([0, 1], restart=False)
    assert rows.match.tolist() == list(range(agents))


def test_teams_with_different_sensors_are_refused(tmp_path):
    with pytest.raises(ConfigError, match=r"Npc\?team=1 has sensors \[\[2\]\].*have sensors \[\[1\]\]"):
        play_script(tmp_path, [[npc(1, 0), npc(2, [["eye", [0, 0]]], behaviour="Npc?team=1")]])


def test_a_behaviour_that_appears_late_is_waited_for(tmp_path):
    ticks = [[npc(1, 0)]] * 50 + [[npc(2, 7, behaviour="Boss?team=0")]]
    heard = play_script(tmp_path, ticks, "env.unity.behaviour=Boss")
    assert [told(rows) for rows in heard] == [[]] * 50 + [[(FIRST, 7, 0)]]


def test_an_endless_episode_is_cut_off_and_the_scene_begins_again(tmp_path):
    heard = play_script(tmp_path, [[npc(1, i, 1)] for i in range(4)], "env.max_episode_steps=2")
    assert transitions(heard) == [(0, 1, 1, RUNNING), (1, 1, 2, TRUNCATED)]
    assert told(heard[3]) == [(FIRST, 0, 0)]


def idle(rows, _):
    return np.zeros((len(rows), 1))


def test_a_groups_match_ends_although_its_members_respawn_in_turn(tmp_path):
    def member(agent, **fields):
        return npc(agent, 0, group_id=1, group_reward=1, **fields)

    ticks = [[member(1), member(2)], [member(1, **ENDED), member(1), member(2)]]
    ticks += [[member(2, **ENDED), member(1), member(2)], [member(1), member(2)]]
    with Build(tmp_path, "script", ticks=ticks).open() as world:
        assert [match.score for match in play(world, idle, [0])] == [1.5]


def test_an_agent_that_falls_silent_cannot_stall_an_evaluation_for_ever(tmp_path):
    build = Build(tmp_path, "script", ticks=[[npc(1, 0)], [npc(2, 0)]])
    with build.open("env.max_episode_steps=5") as world, pytest.raises(GameError, match="without a word"):
        play(world, idle, [0])


@pytest.mark.skipif(UNDER_WINE, reason="Wine sends only a part of a large message, at which gRPC aborts")
def test_a_step_may_be_larger_than_grpcs_usual_limit(tmp_path):
    with Build(tmp_path, "crowd", agents=300, size=4000).open() as world:
        assert world.start([0], restart=True)["observation"].size * 4 > 4 * 2**20


def test_the_sensors_of_a_shipped_model_leave_the_scene_as_it_was_trained(tmp_path):
    ours = [["zzz_context", 2], ["zzz_personality", 4], ["zzz_start", 1]]
    [before] = play_script(tmp_path / "before", [[npc(1, [["eye", 3]])]])
    [after] = play_script(tmp_path / "after", [[npc(1, [["eye", 3], *ours])]])
    before.layout.require_same(after.layout)
    after.layout.require_same(before.layout)
    assert after.table.tolist() == before.table.tolist()

    with_a_trait = (*before.layout.sensors, Sensor(name="zz_trait_pace", shape=(1,)))
    with pytest.raises(ConfigError, match="have changed"):
        before.layout.require_same(before.layout.model_copy(update={"sensors": with_a_trait}))
