"""The Python files that make up a user's game, found by reading them. Nothing here imports or runs any of them."""

import ast
import hashlib
import importlib.util
import re
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import NamedTuple

from duplex_sdk.config import Config, Reference

INSTALLED = {"site-packages", "dist-packages"}
IMPORTING_CALLS = ("import_module", "__import__")
DIGEST_LENGTH = 16
ENTRY_POINT = re.compile(r"\w+(\.\w+)*:\w+")  # as gymnasium.register takes one


class Source(NamedTuple):
    file: Path
    digest: str
    imports: frozenset[str]


def game_sources(config: Config) -> dict[str, Source]:
    """Every file of the game that is at hand, under a key that stays the same when the project moves."""
    references = {"env.id": None if config.env.player else config.env.id, "env.opponent": config.env.opponent}
    references |= {f"traits.{name}": trait.function for name, trait in config.traits.items()}
    found = {}
    for setting, reference in references.items():
        if reference:
            for module, source in _reference_sources(reference).items():
                found[f"{setting}:{module}"] = source
    return found


def file_sources(file: Path) -> dict[str, Source]:
    """A file, under the name "", and the user's modules that it imports, by their names."""
    if not file.is_file():
        return {}
    source = _read(file, package="")
    return {"": source} | module_sources(source.imports, file.parent)


def module_sources(names: Iterable[str], folder: Path | None = None) -> dict[str, Source]:
    """Those of these modules that are the user's own, and all such that they import. `folder` is searched first."""
    found: dict[str, Source] = {}
    waiting = set(names)
    seen = set()
    while waiting:
        name = waiting.pop()
        seen.add(name)
        if "." in name:
            waiting.add(name.rpartition(".")[0])
        spec = _find(name, folder)
        if spec and spec.origin and spec.origin.endswith(".py") and Path(spec.origin).is_file():
            found[name] = _read(Path(spec.origin).resolve(), spec.parent or "")
            waiting |= found[name].imports
        waiting -= seen
    return found


def _reference_sources(reference: Reference) -> dict[str, Source]:
    if not isinstance(reference, str):
        module = getattr(reference, "__module__", None) or ""
        script = getattr(sys.modules.get(module), "__file__", None)
        if module == "__main__" and script and INSTALLED.isdisjoint(Path(script).parts):
            return file_sources(Path(script).resolve())
    else:
        module = reference.rpartition(":")[0]
    return file_sources(Path(module)) if module.endswith(".py") else module_sources([module])


def _find(name: str, folder: Path | None) -> ModuleSpec | None:
    """None for the standard library and installed packages, which a file of the same name never hides."""
    package, _, last = name.rpartition(".")
    if package:
        parent = _find(package, folder)
        return _find_in(name, parent.submodule_search_locations or ()) if parent else None
    if not last.isidentifier() or name in sys.stdlib_module_names or name in ("duplex_sdk", "__main__"):
        return None
    installed = _find_in(name, [entry for entry in map(str, sys.path) if INSTALLED & set(Path(entry).parts)])
    if installed and installed.origin:
        return None
    specs = [_find_in(name, [str(folder)] if folder else []), _find_in(name, map(str, sys.path))]
    with suppress(ValueError, ImportError):
        specs.append(importlib.util.find_spec(name))  # a project installed in place may be on no path
    own = [spec for spec in specs if spec and INSTALLED.isdisjoint(Path(spec.origin or "").parts)]
    return min(own, key=lambda spec: spec.origin is None, default=None)  # as in Python, a bare folder comes last


def _find_in(name: str, folders: Iterable[str]) -> ModuleSpec | None:
    """As Python would, but without its cached listings, and without importing the packages above."""
    bare = []
    for folder in folders:
        place = Path(folder, name.rpartition(".")[2])
        for file in (place / "__init__.py", place.with_name(f"{place.name}.py")):
            if file.is_file():
                return importlib.util.spec_from_file_location(name, file)
        if place.is_dir():
            bare.append(str(place))
    if not bare:
        return None
    spec = ModuleSpec(name, None, is_package=True)
    spec.submodule_search_locations = bare
    return spec


def _read(file: Path, package: str) -> Source:
    text = file.read_bytes().replace(b"\r\n", b"\n")
    return Source(file, hashlib.sha256(text).hexdigest()[:DIGEST_LENGTH], _imports(text, package))


@lru_cache(maxsize=4096)
def _imports(text: bytes, package: str) -> frozenset[str]:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):
        return frozenset()  # running the file says what is wrong with it
    return frozenset(name for node in ast.walk(tree) for name in _imported_by(node, package))


def _imported_by(node: ast.AST, package: str) -> Iterator[str]:
    match node:
        case ast.Import(names):
            yield from (alias.name for alias in names)
        case ast.ImportFrom(module, names, level):
            with suppress(ImportError):
                base = importlib.util.resolve_name("." * level + (module or ""), package)
                yield base
                yield from (f"{base}.{alias.name}" for alias in names if alias.name != "*")
        case ast.Call(ast.Name(call) | ast.Attribute(_, call), [ast.Constant(str(name)), *_]):
            if call in IMPORTING_CALLS and all(part.isidentifier() for part in name.split(".")):
                yield name
        case ast.Constant(str(text)) if ENTRY_POINT.fullmatch(text):
            yield text.partition(":")[0]
