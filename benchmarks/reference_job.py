"""A fixed job of about a second, to scale times between machines and hours: python benchmarks/reference_job.py

It mixes what training mixes: small matrix products and plain Python. Changing it voids every stored figure.
"""

import os
import subprocess
import sys
import time

import numpy as np

ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


def reference_seconds() -> float:
    """The job's CPU seconds, in a new process with one thread."""
    return float(subprocess.check_output([sys.executable, __file__], env=os.environ | ONE_THREAD))


def main() -> None:
    random = np.random.default_rng(0)
    batch = random.standard_normal((256, 128), np.float32)
    weights = random.standard_normal((128, 128), np.float32)
    began = time.process_time()
    for _ in range(3000):
        np.tanh(batch @ weights)
        sum(number * number for number in range(3000))
    print(round(time.process_time() - began, 3))


if __name__ == "__main__":
    main()
