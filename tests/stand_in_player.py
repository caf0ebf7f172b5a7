"""A process that stands in for a built Unity player: it speaks ML-Agents' gRPC protocol and hosts a scene in Python.

A scene is a generator in stand_in_scenes.py. At each tick it yields its agents' rows by behaviour, and is sent their
actions. A reset starts it afresh.
"""

import argparse
import itertools
import json
import os
import struct
import subprocess
import sys
import time
import uuid
from pathlib import Path

import grpc
import numpy as np

import duplex_sdk.envs.unity  # noqa: F401  (makes the imports below work)

# isort: split
from mlagents_envs.communicator_objects.command_pb2 import RESET
from mlagents_envs.communicator_objects.unity_message_pb2 import UnityMessageProto
from mlagents_envs.communicator_objects.unity_to_external_pb2_grpc import UnityToExternalProtoStub
from stand_in_scenes import SCENES

ENGINE_CHANNEL = uuid.UUID("e951342c-4f7e-11ea-b238-784f4387d1f7")
PARAMETER_CHANNEL = uuid.UUID("534c891e-810f-11ea-a9d0-822485860400")
ENGINE_MESSAGES = [
    ("<ii", ["width", "height"]),
    ("<i", ["quality_level"]),
    ("<f", ["time_scale"]),
    ("<i", ["target_frame_rate"]),
    ("<i", ["capture_frame_rate"]),
]


def read_journal(journal, kind):
    return [event for event in map(json.loads, journal.read_text().splitlines()) if event["kind"] == kind]


class Academy:
    """What a scene can use: the parameters, the areas, the version, random numbers, fresh ids and the journal."""

    def __init__(self, port, journal, version):
        self.journal, self.parameters, self.ids = journal, {}, itertools.count(1)
        self.version = version
        self.engine = {"time_scale": 1}
        self.channel = grpc.insecure_channel(f"localhost:{port}", [("grpc.enable_http_proxy", 0)])
        self.stub, self.announced = UnityToExternalProtoStub(self.channel), set()

    def note(self, kind, **facts):
        with self.journal.open("a") as journal:
            journal.write(json.dumps({"kind": kind, "pid": os.getpid(), **facts}) + "\n")

    def greet(self):
        about = {"communication_version": "1.5.0", "package_version": self.version}
        about["capabilities"] = {"baseRLCapabilities": True}
        reply = self.call(UnityMessageProto(unity_output={"rl_initialization_output": about}))
        self.seed = reply.rl_initialization_input.seed
        self.areas = reply.rl_initialization_input.num_areas
        self.random = np.random.default_rng(self.seed)
        return self.call(UnityMessageProto()).rl_input

    def exchange(self, rows):
        message = UnityMessageProto()
        for behaviour, agents in rows.items():
            message.unity_output.rl_output.agentInfos[behaviour.name].value.extend(agents)
            if behaviour not in self.announced:
                self.announced.add(behaviour)
                spec = {"num_continuous_actions": behaviour.sticks, "num_discrete_actions": len(behaviour.branches)}
                message.unity_output.rl_initialization_output.brain_parameters.add(
                    brain_name=behaviour.name, action_spec=spec | {"discrete_branch_sizes": behaviour.branches}
                )
        return self.call(message).rl_input

    def call(self, message):
        message.header.status = 200
        try:
            reply = self.stub.Exchange(message)
        except grpc.RpcError:  # as Unity does when the trainer has gone
            sys.exit()
        if reply.header.status != 200:
            sys.exit()
        self.read_side_channels(reply.unity_input.rl_input.side_channel)
        return reply.unity_input

    def read_side_channels(self, data):
        while data:
            channel, end = uuid.UUID(bytes_le=data[:16]), 20 + int.from_bytes(data[16:20], "little")
            payload, data = data[20:end], data[end:]
            if channel == PARAMETER_CHANNEL:
                self.parameters[payload[4:-8].decode("ascii")] = struct.unpack("<f", payload[-4:])[0]
            elif channel == ENGINE_CHANNEL:
                form, names = ENGINE_MESSAGES[int.from_bytes(payload[:4], "little")]
                self.engine.update(zip(names, struct.unpack(form, payload[4:]), strict=True))
                self.engine["time_scale"] = max(self.engine["time_scale"], 1)

    def meet(self, fate):
        print(f"The stand-in is about to {fate}.", flush=True)
        if fate == "hang":
            time.sleep(600)
        if fate == "quit":
            self.stub.Exchange(UnityMessageProto(header={"status": 400}))
        os._exit(7)


def play(academy, scene, options, fate, last_step):
    if last_step == -1:
        academy.meet(fate)
    command = academy.greet()
    while True:
        if command.command == RESET:
            academy.note("reset", parameters=academy.parameters, seed=academy.seed, **academy.engine)
            ticks, actions, step = scene(academy, **options), None, 0
        rows = {}
        while not rows:  # Unity calls only on ticks when some agent has something to say
            rows, actions = {behaviour: agents for behaviour, agents in ticks.send(actions).items() if agents}, {}
        if step == last_step:
            academy.meet(fate)
        command, step = academy.exchange(rows), step + 1
        for behaviour, agents in rows.items() if command.command != RESET else ():
            given = command.agent_actions[behaviour.name].value
            for agent, action in zip([agent for agent in agents if not agent.done], given, strict=True):
                actions[agent.id] = [*action.continuous_actions, *action.discrete_actions]


def main(order_text):
    parser = argparse.ArgumentParser()
    parser.add_argument("--mlagents-port", type=int, default=5004)
    arguments, flags = parser.parse_known_args()
    order = json.loads(order_text)
    academy = Academy(arguments.mlagents_port, Path(order["journal"]), order["version"])
    fate = [*order["fates"][len(read_journal(academy.journal, "launch")) :], (None, None)][0]
    academy.note("launch", flags=flags, port=arguments.mlagents_port)
    if order["helper"]:
        academy.note("helper", helper=subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"]).pid)
    play(academy, SCENES[order["scene"]], order["options"], *fate)
