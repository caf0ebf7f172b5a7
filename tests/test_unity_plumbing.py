"""The parts under a Unity scene: the imports, the server, the images and the player's program."""

import socket
import sys
from contextlib import closing

import numpy as np
import psutil
import pytest
from stand_in_scenes import camera
from wine import UNDER_WINE

from duplex_sdk import ConfigError, DuplexError, GameError
from duplex_sdk.envs.unity.builds import RunningBuild, find_program
from duplex_sdk.envs.unity.images import decode_image
from duplex_sdk.envs.unity.server import LoopbackServer, loopback_addresses


def serve(port=0):
    return closing(LoopbackServer(port, timeout=1, watch=lambda: None))


def test_the_server_listens_on_loopback_only():
    owner = psutil if UNDER_WINE else psutil.Process()  # Wine does not say which process owns a socket
    with serve() as server:
        sockets = [each.laddr for each in owner.net_connections("tcp") if each.status == "LISTEN"]
    hosts = {address.ip.removeprefix("::ffff:") for address in sockets if address.port == server.port}
    assert hosts == {address.strip("[]") for address in loopback_addresses()} <= {"127.0.0.1", "::1"}


def test_a_second_trainer_cannot_share_the_port_but_can_have_it_afterwards():
    with serve() as first, pytest.raises(DuplexError, match=f"Port {first.port} is in use.*env.unity.port"):
        serve(first.port)
    with serve(first.port) as second:
        assert second.port == first.port


@pytest.mark.skipif(len(loopback_addresses()) == 1, reason="needs IPv6")
def test_a_port_that_is_busy_only_on_ipv6_is_refused_since_unity_may_dial_that():
    with socket.create_server(("::1", 0), family=socket.AF_INET6) as other:
        port = other.getsockname()[1]
        with pytest.raises(DuplexError, match="in use"):
            serve(port)
    with serve(port) as server:
        assert server.port == port


@pytest.mark.parametrize("channels_first", [True, False])
@pytest.mark.parametrize("shape", [(3, 4, 6), (5, 4, 6), (3, 3, 3), (6, 6, 6)])
def test_png_files_decode_into_the_declared_layout(shape, channels_first):
    planes = np.random.default_rng(0).integers(256, size=shape)
    expected = planes if channels_first else np.moveaxis(planes, 0, 2)
    assert decode_image(camera("eye", planes, channels_first)) == pytest.approx(expected / 255)


def test_a_channel_mapping_drops_padding_and_averages_grey():
    planes = np.array([30, 60, 120, 255])[:, None, None] * np.ones((2, 5))
    image = decode_image(camera("eye", planes, channels_first=True, mapping=[0, 0, 0, 1, -1, -1]))
    assert image == pytest.approx(np.array([70 / 255, 1])[:, None, None] * np.ones((2, 5)))


def test_a_picture_of_another_size_names_its_sensor():
    with pytest.raises(GameError, match=r"eye declares the shape \[3, 8, 8\]"):
        decode_image(camera("eye", np.zeros((3, 4, 6)), channels_first=True), (3, 8, 8))


@pytest.mark.parametrize(
    ("platform", "program", "names"),
    [
        ("linux", "Game.x86_64", ["Game.x86_64", "Game", "."]),
        ("linux", "Game", ["Game"]),
        ("linux", "Game 1.2.x86_64", ["Game 1.2"]),
        ("win32", "Game.exe", ["Game.exe", "Game", "."]),
        ("darwin", "Game.app/Contents/MacOS/Product Name", ["Game.app", "Game", "."]),
    ],
)
def test_a_build_is_found_by_its_file_its_stem_or_its_folder(tmp_path, platform, program, names):
    folder = tmp_path / "my.app [1].exe files"
    for file in (folder / program, folder / "UnityCrashHandler64.exe", folder / "UnityPlayer.so"):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    assert {find_program(folder / name, platform) for name in names} == {folder / program}


def test_a_missing_or_ambiguous_build_says_what_to_name(tmp_path):
    with pytest.raises(ConfigError, match=r"no Unity player at .*Game\. .*\.exe.*unity:editor"):
        find_program(tmp_path / "Game", "win32")
    for name in ("A.exe", "B.exe"):
        (tmp_path / name).touch()
    with pytest.raises(ConfigError, match=r"several Unity players \(A.exe, B.exe\)"):
        find_program(tmp_path, "win32")


UNIX_ONLY = pytest.mark.skipif(sys.platform == "win32", reason="modes are Unix's")


@pytest.mark.parametrize(
    ("mode", "fix"), [pytest.param(0o644, r"chmod \+x", marks=UNIX_ONLY), (0o755, "Build it for this system")]
)
def test_a_program_that_cannot_run_gets_its_fix(tmp_path, mode, fix):
    (program := tmp_path / "Game").write_bytes(b"MZ")
    program.chmod(mode)
    with pytest.raises(ConfigError, match=fix):
        RunningBuild(program, 0, graphics=False)
