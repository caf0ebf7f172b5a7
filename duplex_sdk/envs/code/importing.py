"""Importing the user's files as they are at this moment, even after an edit or after another project's."""

import importlib
import importlib.util
import sys
import threading
from collections.abc import Iterable, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from itertools import count
from pathlib import Path
from types import CodeType, ModuleType

from duplex_sdk.envs.code.sources import Source, file_sources, module_sources


class _FreshLoader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        """Never from __pycache__, which misses an edit that keeps the file's size within the same second."""
        return self.source_to_code(self.get_data(self.path), self.path)


class Importer:
    """Python keeps one module to a name for good. This forgets those of a game that are out of date."""

    def __init__(self) -> None:
        self.seen: dict[str, Source] = {}
        self.files: dict[Path, tuple[dict[str, Source], ModuleType]] = {}
        self.neighbours: set[str] = set()  # the modules that lie beside a game's file
        self.folders: list[str] = []  # those that were added to sys.path
        self.numbers = count()
        self.lock = threading.RLock()

    def module(self, name: str) -> ModuleType:
        with self.lock:
            self.forget_edited([name])
            return importlib.import_module(name)

    def forget_edited(self, names: Iterable[str]) -> None:
        """Whoever imports one of these modules next gets it as it is now."""
        with self.lock:
            self._refresh(module_sources(names), None)

    def file(self, path: Path) -> ModuleType:
        with self.lock:
            sources = file_sources(path)
            self._search_first(path.parent)
            neighbours = {name: source for name, source in sources.items() if name}
            self._refresh(neighbours | self._imported_by_other_means(path.parent), path.parent)
            if path not in self.files or self.files[path][0] != sources:
                self.files[path] = sources, self._run(path)
            return self.files[path][1]

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        """Python asks this before it searches sys.path, where another project may come first."""
        if name not in self.seen:
            return None
        file = self.seen[name].file
        if name in self.neighbours and file.exists():
            spec = importlib.util.spec_from_file_location(name, file)
        else:
            spec = PathFinder.find_spec(name, path)
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _FreshLoader(name, spec.loader.path)
        return spec

    def _run(self, path: Path) -> ModuleType:
        # A name of its own, so that two files called game.py, or one called random.py, shadow nothing.
        name = f"duplex_user_file_{next(self.numbers)}"
        loader = _FreshLoader(name, str(path))
        spec = importlib.util.spec_from_file_location(name, path, loader=loader)
        assert spec is not None
        module = importlib.util.module_from_spec(spec)
        sys.modules[name] = module
        loader.exec_module(module)
        return module

    def _search_first(self, folder: Path) -> None:
        """Ahead of other games' folders, but after all else."""
        own = str(folder)
        if own in self.folders or own not in sys.path:
            self.folders = [own, *(other for other in self.folders if other != own)]
            sys.path[:] = [*(entry for entry in sys.path if entry not in self.folders), *self.folders]

    def _imported_by_other_means(self, folder: Path) -> dict[str, Source]:
        """This folder's versions of modules that came from a game's folder under a name worked out at run time."""
        loaded = {file.stem: _file_of(file.stem) for file in folder.glob("*.py")}
        from_games = {name for name, file in loaded.items() if file and str(file.parent) in self.folders}
        return module_sources(from_games | (loaded.keys() & self.neighbours), folder)

    def _refresh(self, sources: dict[str, Source], folder: Path | None) -> None:
        """See to it that the next import of any of these modules gives this version of it."""
        if sources and self not in sys.meta_path:
            sys.meta_path.insert(0, self)
        stale = self._stale_packages(sources)
        if stale:
            self._forget(stale, folder)
        if stale or not sources.keys() <= self.seen.keys():
            importlib.invalidate_caches()
        self.seen |= sources
        self.neighbours -= sources.keys()
        self.neighbours |= {name for name, source in sources.items() if folder in source.file.parents}

    def _stale_packages(self, sources: dict[str, Source]) -> set[str]:
        """Those with a module that was edited or that came from another file, and all that import them."""
        stale = set()
        for name, source in sources.items():
            edited = name in self.seen and self.seen[name] != source
            from_elsewhere = _file_of(name) not in (None, source.file)
            if edited or from_elsewhere:
                stale.add(_package(name))
        while True:
            users = self._users_of(stale, self.seen | sources)
            if users <= stale:
                return stale
            stale |= users

    def _forget(self, packages: set[str], folder: Path | None) -> None:
        for name in list(sys.modules):
            if _package(name) in packages:
                del sys.modules[name]
        for path, (used, _) in list(self.files.items()):
            if path.parent == folder or not packages.isdisjoint(map(_package, used)):
                del self.files[path]

    @staticmethod
    def _users_of(packages: set[str], sources: dict[str, Source]) -> set[str]:
        return {_package(name) for name, source in sources.items() if packages & set(map(_package, source.imports))}


def _package(name: str) -> str:
    return name.partition(".")[0]


def _file_of(name: str) -> Path | None:
    file = getattr(sys.modules.get(name), "__file__", None)
    return Path(file).resolve() if isinstance(file, str) else None


IMPORTER = Importer()
