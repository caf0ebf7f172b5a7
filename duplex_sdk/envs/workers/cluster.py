"""Ray: joining a cluster or starting one on loopback, and workers as its actors."""

import logging
import os
import socket
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

from duplex_sdk.envs.workers.host import CLOSE, Host, Message, WorkerLostError
from duplex_sdk.errors import ConfigError, DuplexError
from duplex_sdk.system.processes import cores

LOCAL = "local"
QUIT_SECONDS = 10
FIX = "Give the address that `ray start --head` printed, or local."
STORE_BYTES = 200 * 2**20  # messages are small, and Ray would otherwise set aside a third of memory
# Ray reads these when it is imported. Without the first it listens on the network, whatever address it is given.
PRIVATE = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
PRIORITY = {"RAY_worker_niceness": "0"}  # or a worker gets a thirtieth of any core that it has to share


def join_cluster(address: str) -> Any:
    """The ray module, connected until this program ends. A program that has connected already keeps its cluster."""
    if find_spec("ray") is None:
        raise ConfigError("Clusters and sweeps need Ray. Install this package with its extra: duplex-sdk[ray].")
    if address != LOCAL and address != "auto":
        _require_listener(address)
    variables = (PRIVATE | PRIORITY) if address == LOCAL else {}
    with patch.dict(os.environ, variables):
        import ray

        if ray.is_initialized():
            return ray
        options: dict[str, Any] = {"logging_level": logging.ERROR}
        if address == LOCAL:
            options |= {"num_cpus": cores(), "object_store_memory": STORE_BYTES, "include_dashboard": False}
        try:
            # Even with statistics and the dashboard off, Ray's API server would contact cloud metadata hosts.
            with (
                patch("ray._private.node.Node.start_api_server"),
                patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", address != LOCAL),
            ):
                ray.init(address, **options)
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise DuplexError(f"Cannot reach Ray at {address}: {error}\n{FIX}") from None
    return ray


def _require_listener(address: str) -> None:
    """Ray itself would try for a quarter of an hour, deaf to Ctrl-C."""
    try:
        place = urlsplit(address if "://" in address else f"//{address}")
        socket.create_connection((place.hostname or "", place.port or 0), QUIT_SECONDS).close()
    except (OSError, ValueError) as error:
        raise DuplexError(f"Cannot reach Ray at {address} ({error}). {FIX}") from None


@cache
def _actor_class(ray: Any) -> Any:
    # A game mostly waits, on its engine or on the trainer, so it reserves no core.
    return ray.remote(num_cpus=0, scheduling_strategy="SPREAD", enable_task_events=False)(Host)


class RayLink:
    def __init__(self, address: str) -> None:
        self.ray = join_cluster(address)
        self.actor = _actor_class(self.ray).remote()

    def tell(self, kind: int, payload: bytes) -> None:
        self.pending = self.actor.handle.remote(kind, payload)

    def hear(self, seconds: float) -> Message:
        errors = self.ray.exceptions
        try:
            return self.ray.get(self.pending, timeout=seconds)
        except errors.GetTimeoutError:
            raise WorkerLostError(f"gave no answer in {seconds:g} s") from None
        except errors.RayError as error:
            raise WorkerLostError(f"died ({str(error).strip().splitlines()[-1]})") from None

    def close(self, patient: bool) -> None:
        if patient:
            with suppress(WorkerLostError):
                self.tell(CLOSE, b"")
                self.hear(QUIT_SECONDS)
        self.ray.kill(self.actor)
