"""Workers and sweeps on a real local Ray."""

import ipaddress

import psutil
import pytest
from conftest import SMALL, train_small
from stand_in_build import Build, free_port
from test_projects import write_project
from test_runs import weights
from test_safety import fragile, require_one_loss_and_no_false_step
from typer.testing import CliRunner
from wine import UNDER_WINE

import duplex_sdk
from duplex_sdk import ConfigError, DuplexError
from duplex_sdk.cli import app
from duplex_sdk.envs.workers.cluster import join_cluster


@pytest.fixture(scope="module", autouse=True)
def ray():
    ray = join_cluster("local")
    yield
    ray.shutdown()


def test_ray_workers_train_the_same_model_as_no_workers(tmp_path):
    there = train_small("games:TwoRoutes", tmp_path / "there", "env.cluster=local", "env.workers=2")
    here = train_small("games:TwoRoutes", tmp_path / "here", "env.workers=0")
    assert weights(there.run) == weights(here.run)


@pytest.mark.skipif(UNDER_WINE, reason="Wine does not say which process owns a socket")
def test_a_local_ray_listens_only_on_loopback_and_runs_no_api_server():
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    listening = [c.laddr.ip for process in family for c in process.net_connections() if c.status == "LISTEN"]
    assert len(listening) > 2
    assert all(ipaddress.ip_address(address.removeprefix("::ffff:")).is_loopback for address in listening)
    assert not any("dashboard.py" in " ".join(process.cmdline()) for process in family)


@pytest.mark.parametrize(("fault", "words"), [("crash", "died"), ("hang", "no answer in 3 s")])
def test_losing_a_ray_worker_costs_only_its_open_episodes(tmp_path, caplog, fault, words):
    require_one_loss_and_no_false_step(fragile(tmp_path, fault, "env.cluster=local", "env.timeout=3"), caplog, words)


def test_unity_players_on_ray_train_and_one_that_dies_is_replaced(tmp_path):
    build = Build(tmp_path / "build", "clocks", fates=[("crash", 60)], lengths=[200, 100])
    cast = train_small(build.id, tmp_path / "run", "env.cluster=local", "env.workers=2", "cast.size=1", steps=600)
    assert 100 <= cast.figures.characters[0].episode_length <= 200
    assert len(build.events("launch")) >= 3
    assert build.survivors() == []


def test_an_address_where_nothing_listens_is_refused_at_once():
    with pytest.raises(DuplexError, match="Cannot reach Ray"):
        join_cluster(f"127.0.0.1:{free_port()}")


def test_a_repeated_sweep_never_passes_old_figures_off_as_new(tmp_path, caplog):
    config, out = write_project(tmp_path) / "cast.yaml", tmp_path / "sweep"

    def swept():
        return duplex_sdk.sweep(config, out, {"seed": [0]}, overrides=SMALL)[0]

    assert swept().figures.best_return == 5
    assert "had finished before" not in caplog.text
    assert swept().figures.best_return == 5
    assert "had finished before" in caplog.text
    write_project(tmp_path, pay=100)
    assert swept().figures is None
    assert "rules.py changed" in swept().error


def test_a_sweep_compares_its_runs_and_names_those_that_fail(tmp_path, monkeypatch):
    monkeypatch.setattr("ray.cancel", lambda _: pytest.fail("cancelling a finished task can abort the process"))
    (config := tmp_path / "cast.yaml").write_text("env: {id: 'games:Game'}\nbudget: {steps: 300}")
    settings = [each for each in SMALL if "width" not in each]
    command = ["sweep", str(config), "--out", str(tmp_path), *(word for each in settings for word in ("--set", each))]
    result = CliRunner().invoke(app, [*command, "--try", "env.kwargs.length=3,7,none"])
    rows = [line.split()[:2] for line in result.stdout.splitlines() if line.strip()]
    assert rows[-3:] == [["3", "3"], ["7", "7"], ["none", "failed"]]
    assert isinstance(result.exception, DuplexError)
    assert "env.kwargs.length=none: The game" in str(result.exception)
    assert duplex_sdk.Cast.load(tmp_path / "env.kwargs.length=7").figures.best_return == 7
    assert duplex_sdk.Cast.load(tmp_path / "env.kwargs.length=7").config.algorithm.width == 64  # as `train` has it
    with pytest.raises(ConfigError, match=r"cast\.size"):
        duplex_sdk.sweep(config, tmp_path / "other", {"seed": [0], "cast.size": [2, 0]})
    assert not (tmp_path / "other").exists()
