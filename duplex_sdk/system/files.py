"""Writing files so that a failure leaves the old versions or the new ones, and a crash never half of either."""

import os
import secrets
import shutil
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_fixed

from duplex_sdk.errors import ConfigError, DuplexError

DRAFT_NAME_LENGTH = 40  # of the file's own name, so that a draft's is never too long
DRAFT = "*.duplex-????????.part"  # what a kill may leave behind


class FileHeldError(DuplexError, PermissionError):
    """Windows lets nobody replace a file that another program has open."""


def write_atomically(contents: Mapping[Path, bytes], older: Mapping[Path, Path] | None = None) -> None:
    """Replace all of the files or none, in order. A link is written through. `older` says where to keep a file."""
    files = {_behind(path): content for path, content in contents.items()}
    kept = {_behind(path): _behind(place) for path, place in (older or {}).items()}
    with ExitStack() as tidy:
        drafts = {path: _draft(path, content, tidy) for path, content in files.items()}
        # Nothing can fail after the last file, so it needs no way back.
        spares = {path: _draft(path, path.read_bytes(), tidy) for path in [*files][:-1] if path.exists()}
        with ExitStack() as undo:
            for path, draft in drafts.items():
                if path in kept and path.exists():
                    _replace(path, kept[path])
                    undo.callback(_move, kept[path], path)
                is_new = not path.exists()
                _replace(draft, path)
                if is_new:
                    undo.callback(path.unlink)
                elif path in spares:
                    undo.callback(_move, spares[path], path)
            undo.pop_all()


def discard(path: Path) -> bool:
    """Delete a file that the SDK wrote, unless another program has it open. Returns whether it is gone."""
    with suppress(PermissionError):
        path.unlink(missing_ok=True)
    return not path.exists()


def _behind(path: Path) -> Path:
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise ConfigError(f"{path} is not a file, so it cannot be replaced. Choose another name.")
    return target


def _draft(path: Path, content: bytes, tidy: ExitStack) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name[:DRAFT_NAME_LENGTH]}.duplex-{secrets.token_hex(4)}.part")
    with draft.open("xb") as file:
        tidy.callback(discard, draft)
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    with suppress(OSError):  # there may be no file yet, and some disks have no permissions
        if os.access(path, os.W_OK):  # Windows could not delete a draft that is read-only
            shutil.copymode(path, draft)
    return draft


def _replace(source: Path, target: Path) -> None:
    try:
        _move(source, target)
    except PermissionError:
        raise FileHeldError(
            f"Cannot replace {target}, so nothing was changed. "
            "Close the program that has it open, or make it writable, and try again."
        ) from None


# On Windows, a virus scanner or an editor that has a file open blocks this for a moment.
@retry(retry=retry_if_exception_type(PermissionError), wait=wait_fixed(0.1), stop=stop_after_delay(3), reraise=True)
def _move(source: Path, target: Path) -> None:
    source.replace(target)
