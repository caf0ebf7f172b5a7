"""The gRPC server that a Unity player dials.

It replaces the one in mlagents-envs, which accepts anyone on the network, drops a player whose message passes 4 MiB,
lets two trainers share a port, and pickles every message.
"""

import socket
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

import grpc
from mlagents_envs.communicator_objects.unity_input_pb2 import UnityInputProto
from mlagents_envs.communicator_objects.unity_message_pb2 import UnityMessageProto
from mlagents_envs.communicator_objects.unity_output_pb2 import UnityOutputProto
from mlagents_envs.communicator_objects.unity_to_external_pb2_grpc import add_UnityToExternalProtoServicer_to_server

from duplex_sdk.errors import DuplexError

CARRY_ON = 200  # the status of every message but the last
GOODBYE = UnityMessageProto(header={"status": 400})
OPTIONS = (("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", -1))
POLL_SECONDS = 0.05


class PlayerLostError(Exception):
    """The player is gone or silent. The message completes the sentence "The player ..."."""


class LoopbackServer:
    """A communicator for `UnityEnvironment`. Unity calls with what its agents saw, and the reply holds their actions.

    Port 0 takes any free one. `watch` is called during waits, and raises if there is nothing left to wait for.
    """

    def __init__(self, port: int, timeout: float, watch: Callable[[], None]) -> None:
        self.timeout = timeout
        self.watch = watch
        self.closed = False
        self.greeting = UnityOutputProto()
        self.latest = UnityOutputProto()
        self._calls: SimpleQueue[UnityMessageProto] = SimpleQueue()
        self._replies: SimpleQueue[UnityMessageProto] = SimpleQueue()
        self._thread = ThreadPoolExecutor(1)
        self._server = grpc.server(self._thread, options=OPTIONS)
        add_UnityToExternalProtoServicer_to_server(self, self._server)
        self.port = port
        try:
            for address in loopback_addresses():
                self.port = self._server.add_insecure_port(f"{address}:{self.port}")
        except RuntimeError:
            self._server.start()  # only a server that has started gives its ports back
            self._server.stop(None).wait()
            raise DuplexError(
                f"Port {self.port} is in use, perhaps by another trainer. Stop that program, or set env.unity.port "
                "to a free port (for the editor, the same as in Project Settings > ML-Agents)."
            ) from None
        self._server.start()

    def Exchange(self, call: UnityMessageProto, context: Any) -> UnityMessageProto:
        """Runs in gRPC's thread, and holds the player until the trainer replies."""
        self._calls.put(call)
        return GOODBYE if self.closed or call.header.status != CARRY_ON else self._replies.get()

    def initialize(self, inputs: UnityInputProto, poll_callback: Any = None) -> UnityOutputProto:
        self.greeting = self._next_call()
        self.exchange(inputs)  # the second call is empty, and waits for the first command
        return self.greeting

    def exchange(self, inputs: UnityInputProto, poll_callback: Any = None) -> UnityOutputProto:
        self._replies.put(UnityMessageProto(header={"status": CARRY_ON}, unity_input=inputs))
        self.latest = self._next_call()
        return self.latest

    def close(self) -> None:
        """Tell the player to quit, wake whoever waits for it, and give the port back."""
        if not self.closed:
            self.closed = True
            self._replies.put(GOODBYE)
            self._calls.put(GOODBYE)
            self._server.stop(grace=1).wait()
            self._thread.shutdown()

    def _next_call(self) -> UnityOutputProto:
        deadline = time.monotonic() + self.timeout
        while time.monotonic() < deadline:
            with suppress(Empty):
                call = self._calls.get(timeout=POLL_SECONDS)
                if call.header.status != CARRY_ON:
                    raise PlayerLostError("quit")
                return call.unity_output
            self.watch()
        raise PlayerLostError(f"did not answer within {self.timeout:g} seconds")


def loopback_addresses() -> list[str]:
    """Unity dials `localhost`, which means either of two addresses on a machine with IPv6."""
    with suppress(OSError), socket.create_server(("::1", 0), family=socket.AF_INET6):
        return ["127.0.0.1", "[::1]"]
    return ["127.0.0.1"]
