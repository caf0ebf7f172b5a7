"""Writing files so that a crash leaves the old version or the new one, never half of either."""

import os
from pathlib import Path


def write_atomically(contents: dict[Path, bytes]) -> None:
    """Replace the files only once all of them are safely on disk."""
    drafts = {path: path.with_name(path.name + ".part") for path in contents}
    try:
        for path, draft in drafts.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("wb") as file:
                file.write(contents[path])
                file.flush()
                os.fsync(file.fileno())
        for path, draft in drafts.items():
            draft.replace(path)
    finally:
        for draft in drafts.values():
            if draft.exists():
                draft.unlink()
