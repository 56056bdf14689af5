"""Time and memory to read a table, by its rows."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measure import record, watch
from ours import COMMAND


def run() -> None:
    draw, found = np.random.default_rng(0), {}
    for rows in (10, 250_000, 1_000_000):
        table = pd.DataFrame(draw.normal(size=(rows, 8)).round(3)).add_prefix("x").rename_axis("id")
        table["town"] = draw.choice(["Ys", "Ur", "Ai"], rows)
        table["seen"] = draw.choice(pd.date_range("2024", periods=300).strftime("%d.%m.%Y"), rows)
        with tempfile.TemporaryDirectory() as folder:
            table.to_csv(file := Path(folder, "table.csv"), sep=";", decimal=",")
            done = watch([COMMAND, "inspect", file, "--id", "id", "--date-order", "dmy", "--json"])
        found[rows] = {"seconds": done.cpu[-1][0] - done.cpu[0][0], "mb": done.peak_mb_each[0]}
    record("reading", found)
