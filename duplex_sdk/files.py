"""Writing files so that a crash leaves the old version or the new one, never half of either."""

import os
from collections.abc import Mapping
from pathlib import Path

from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_fixed


def write_atomically(contents: Mapping[Path, bytes], older: Mapping[Path, Path] | None = None) -> None:
    """Replace the files only once all of them are safely on disk. `older` says where to keep what is replaced."""
    drafts = {path: path.with_name(path.name + ".part") for path in contents}
    try:
        for path, draft in drafts.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("wb") as file:
                file.write(contents[path])
                file.flush()
                os.fsync(file.fileno())
        for path, draft in drafts.items():
            if older and path in older and path.exists():
                _move(path, older[path])
            _move(draft, path)
    finally:
        for draft in drafts.values():
            if draft.exists():
                draft.unlink()


# On Windows, a virus scanner or an editor that has a file open blocks this for a moment.
@retry(retry=retry_if_exception_type(PermissionError), wait=wait_fixed(0.1), stop=stop_after_delay(5), reraise=True)
def _move(source: Path, target: Path) -> None:
    source.replace(target)
