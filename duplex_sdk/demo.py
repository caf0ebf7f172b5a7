"""`duplex demo`: train four drivers in the built-in racer, export them, and show how they drive."""

import os
from collections.abc import Sequence
from pathlib import Path

from duplex_sdk.api import train
from duplex_sdk.errors import ConfigError
from duplex_sdk.report.page import write_report
from duplex_sdk.report.racing_lines import draw_racing_lines
from duplex_sdk.runtime import Model
from duplex_sdk.storage.folder import RunFolder

CONFIG = {
    "env": {"id": "duplex/Racer-v0"},
    "traits": {name: {"info": name} for name in ("line", "braking", "slip", "contact")},
    "budget": {"steps": 200_000},
}
OUTPUTS = ("racer.onnx", "racer.json", "racer.png", "report.html")


def run_demo(out: Path | None = None, overrides: Sequence[str] = ()) -> Path:
    out = out or _free_folder()
    if RunFolder(out).started or any(os.path.lexists(out / name) for name in OUTPUTS):
        raise ConfigError(f"{out} already holds a run or a demo. Choose another --out, or leave it out.")
    print(f"Training drivers into {out}. This takes a minute or two.", flush=True)
    cast = train(CONFIG, out, overrides=overrides)
    model = cast.export(out / "racer.onnx")
    draw_racing_lines(Model.load(model), out / "racer.png")
    print(
        f"\nWatch them race:    {write_report(cast)}\nTheir racing lines: {out / 'racer.png'}\n"
        f'The model:          {model}\nBlend them live:    duplex studio "{out}"'
    )
    return out


def _free_folder() -> Path:
    folder = Path("duplex-demo")
    number = 1
    while os.path.lexists(folder):
        number += 1
        folder = Path(f"duplex-demo-{number}")
    return folder
