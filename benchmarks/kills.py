"""Kills a trainer at random moments, resuming each time, and compares its model with an unbroken run's.

python benchmarks/kills.py [KILLS]
"""

import random
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from casts import train_command
from safetensors.numpy import load_file

SETTINGS = ("budget.steps=40000", "algorithm.width=32", "algorithm.steps_per_update=16", "cast.calibrate=false")


def main(kills: int = 30) -> None:
    with TemporaryDirectory() as folder:
        whole, broken = (Path(folder, name) for name in ("whole", "broken"))
        began = time.perf_counter()
        subprocess.run(train_command(whole, "samples/racer.yaml", *SETTINGS), check=True, capture_output=True)
        longest, landed = (time.perf_counter() - began) / 3, []
        expected = load_file(whole / "cast.safetensors")
        while len(landed) < kills:
            run = broken
            while True:  # one run, to its end
                command = [*train_command(run, "samples/racer.yaml", *SETTINGS), "--resume"]
                trainer = subprocess.Popen(command, stdout=subprocess.PIPE)
                try:
                    trainer.communicate(timeout=random.uniform(0.3, 1.5) * longest if len(landed) < kills else None)
                    break
                except subprocess.TimeoutExpired:
                    trainer.kill()
                    trainer.wait()
                    landed.append(len(list(run.glob("replay/*.safetensors"))))
            same = all((array == expected[name]).all() for name, array in load_file(run / "cast.safetensors").items())
            print(f"After {len(landed)} kills: exit code {trainer.returncode}, the same model: {same}", flush=True)
            broken = Path(folder, f"broken-{len(landed)}")
        print(f"Checkpoints saved at each kill: {landed}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
