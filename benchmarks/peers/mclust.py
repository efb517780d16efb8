"""R's mclust, where Rscript finds it. Fits are timed inside R."""

import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd

AVAILABLE = bool(shutil.which("Rscript")) and not subprocess.call(
    ["Rscript", "-e", "quit(status = !requireNamespace('mclust', quietly = TRUE))"]
)


class Fit(NamedTuple):
    """Where mclust returns no model, ``n_components`` is 0 and all rows share one label."""

    seconds: float
    n_components: int
    score: float
    labels: np.ndarray


@contextmanager
def _run(task, *arguments, files=()):
    with TemporaryDirectory() as folder:
        for name, content in files:
            Path(folder, name).write_bytes(content)
        subprocess.run(["Rscript", Path(__file__).with_suffix(".R"), task, folder, *arguments], check=True)
        yield Path(folder)


def fit_all(problems, model="any", repeats=0):
    """Fit each ``(X, fewest, most)``; BIC picks the number of components, and the variance model unless it is named."""
    jobs = "".join(f"{len(X)} {X.shape[1]} {fewest} {most}\n" for X, fewest, most in problems)
    values = b"".join(X.astype(float).tobytes() for X, _, _ in problems)
    with _run("fit", model, str(repeats), files=[("jobs", jobs.encode()), ("values", values)]) as folder:
        rows = [np.array(line.split(), float) for line in (folder / "fits").read_text().splitlines()]
    return [Fit(row[0], int(row[1]), row[2], row[3:]) for row in rows]


def load(name):
    """Return the measurements and the labels of one of mclust's labelled tables."""
    with _run("data", name) as folder:
        frame = pd.read_csv(folder / "data")
    return frame.iloc[:, 1:], frame.iloc[:, 0].to_numpy()


def version():
    with _run("version") as folder:
        return (folder / "version").read_text().strip()
