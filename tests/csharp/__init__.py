"""Compiles the Unity package as its assembly definitions say, and calls into it under Mono."""

import json
import shutil
import subprocess
from functools import partial
from graphlib import TopologicalSorter
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

HERE = Path(__file__).parent
PACKAGE = HERE.parents[1] / "unity_bridge"
NEWTONSOFT = Path("/usr/lib/cli/Newtonsoft.Json-5.0/Newtonsoft.Json.dll")

SENTIS, INFERENCE_ENGINE, ML_AGENTS = "com.unity.sentis", "com.unity.ai.inference", "com.unity.ml-agents"
DECLARATIONS = {
    SENTIS: ("Unity.Sentis", "Sentis.cs"),
    INFERENCE_ENGINE: ("Unity.InferenceEngine", "Sentis.cs"),
    ML_AGENTS: ("Unity.ML-Agents", "MLAgents.cs"),
}


class Refusal(Exception):
    """A CastException."""


def compile_package(out, installed):
    """Build what Unity would in a project with these packages, and return the names of our assemblies."""
    if not (shutil.which("mcs") and shutil.which("mono") and NEWTONSOFT.exists()):
        pytest.skip("the C# is not tested: install mono-mcs and libnewtonsoft-json5.0-cil")
    engine, editor = out / "UnityEngine.dll", out / "UnityEditor.dll"
    _mcs(engine, [HERE / "unity/UnityEngine.cs"])
    _mcs(editor, [HERE / "unity/UnityEditor.cs"], [engine])
    for name, source in map(DECLARATIONS.get, installed):
        defines = ["INFERENCE_ENGINE"] * (INFERENCE_ENGINE in installed)
        _mcs(out / f"{name}.dll", [HERE / "unity" / source], list(out.glob("*.dll")), defines)

    files = {file.stem: file for file in PACKAGE.rglob("*.asmdef")}
    assemblies = {name: json.loads(file.read_text()) for name, file in files.items()}
    order = TopologicalSorter({name: files.keys() & a.get("references", []) for name, a in assemblies.items()})
    built = set()
    for assembly in map(assemblies.get, order.static_order()):
        defines = {entry["define"] for entry in assembly.get("versionDefines", []) if entry["name"] in installed}
        if all(defines & set(either.split(" || ")) for either in assembly.get("defineConstraints", [])):
            references = [path for name in assembly.get("references", []) if (path := out / f"{name}.dll").exists()]
            references += [NEWTONSOFT.with_name(name) for name in assembly.get("precompiledReferences", [])]
            references += [engine] * (not assembly.get("noEngineReferences"))
            references += [editor] * (assembly.get("includePlatforms") == ["Editor"])
            sources = files[assembly["name"]].parent.glob("*.cs")
            _mcs(out / f"{assembly['name']}.dll", sources, references, defines)
            built.add(assembly["name"])
    return built


def _mcs(out, sources, references=(), defines=()):
    command = ["mcs", "-langversion:7", "-warnaserror", f"-out:{out}", *sources]
    command += [f"-target:{'exe' if out.suffix == '.exe' else 'library'}"]
    command += [f"-r:{path}" for path in references] + [f"-define:{name}" for name in defines]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


class Mono:
    """The compiled package, running. `mono.Manifest.Parse(text)` calls C#; Remote.cs has the rules."""

    def __init__(self, folder):
        program = folder / "Remote.exe"
        _mcs(program, HERE.glob("*.cs"), [*folder.glob("*.dll"), NEWTONSOFT])
        self.process = subprocess.Popen(["mono", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.callbacks = []

    def __getattr__(self, type_name):
        return Proxy(self, type_name)

    def add(self, owner, component, **fields):
        """A new component of a GameObject."""
        added = self.Scene.Add(owner, component)
        for name, value in fields.items():
            getattr(added, name)(value)
        return added

    def import_model(self, model):
        """A ModelAsset that onnxruntime runs, and the list that gains the size of each batch."""
        session, batches = onnxruntime.InferenceSession(model), []

        def run(inputs):
            feed = {name: np.float32(tensor["numbers"]).reshape(tensor["shape"]) for name, tensor in inputs.items()}
            batches.append(len(next(iter(feed.values()))))
            outputs = zip(session.get_outputs(), session.run(None, feed), strict=True)
            return {port.name: output.ravel() for port, output in outputs}

        return self.Scene.Import(run, {port.name: [-1, *port.shape[1:]] for port in session.get_inputs()}), batches

    def call(self, target, member, *arguments):
        self._send({"target": target, "member": member, "arguments": arguments})
        while "callback" in (reply := self._receive()):
            self._send(self.callbacks[int(reply["callback"])](*reply["arguments"]))
        if "refusal" in reply:
            raise Refusal(reply["refusal"])
        return reply["result"]

    def _send(self, message):
        print(json.dumps(message, default=self._encode), file=self.process.stdin, flush=True)

    def _receive(self):
        line = self.process.stdout.readline()
        assert line, "The C# program failed; its stderr says why."
        return json.loads(line, object_hook=lambda value: Proxy(self, value) if "handle" in value else value)

    def _encode(self, value):
        if isinstance(value, Proxy):
            return value._target
        if callable(value):
            self.callbacks.append(value)
            return str(len(self.callbacks) - 1)
        return value.tolist()


class Proxy:
    def __init__(self, mono, target):
        self._mono, self._target = mono, target

    def __getattr__(self, member):
        return partial(self._mono.call, self._target, member)
