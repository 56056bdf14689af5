"""The tables that the benchmarks train on."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from sklearn.datasets import make_classification

ROOT = Path(__file__).resolve().parent.parent
SCRATCH = ROOT / ".bench"
DATA = Path(os.environ.get("HETERO_BOOST_DATA", ROOT.parent / "shared" / "data"))
GUEST_COLUMNS = 10
BINS = 32


@dataclass(frozen=True)
class Workload:
    depth: int
    rows: int = 0  # 0 for a public pair, which is read from DATA
    host_columns: int = 0
    bins: int = BINS


WORKLOADS = {
    "breast": Workload(3),
    "credit": Workload(5),
    "narrow": Workload(5, 20_000, 10, bins=16),
    "tall": Workload(5, 100_000, 10, bins=16),
    "mid": Workload(5, 20_000, 50),
    "large": Workload(5, 100_000, 50),
    "wide": Workload(5, 20_000, 300),
    "widest": Workload(5, 5_000, 2_000),
    "long": Workload(5, 3_000, 6),
    "million": Workload(5, 1_000_000, 50),
}


def available(name: str) -> bool:
    return bool(WORKLOADS[name].rows) or (DATA / "pairs" / f"{name}_guest.csv").exists()


def files(name: str) -> tuple[Path, Path]:
    """The guest's file and the host's, written on first use."""
    folder, workload = SCRATCH / "data" / name, WORKLOADS[name]
    guest, host = folder / "guest.csv", folder / "host.csv"
    if host.exists():
        return guest, host
    folder.mkdir(parents=True, exist_ok=True)
    partial = folder / "partial.csv"
    if workload.rows:
        columns = GUEST_COLUMNS + workload.host_columns
        x, y = make_classification(
            workload.rows, columns, n_informative=columns // 2, random_state=0
        )
        table = pd.DataFrame(x).add_prefix("x").rename_axis("id")
        table.iloc[:, :GUEST_COLUMNS].assign(y=y).to_csv(guest, float_format="%.6f")
        table.iloc[:, GUEST_COLUMNS:].to_csv(partial, float_format="%.6f")
    else:
        shutil.copyfile(DATA / "pairs" / f"{name}_guest.csv", guest)
        shutil.copyfile(DATA / "pairs" / f"{name}_host.csv", partial)
    partial.rename(host)
    return guest, host


def read(name: str) -> tuple[pd.DataFrame, pd.DataFrame, pd.Series]:
    """The guest's columns, the host's columns and the labels."""
    ours, theirs = (pd.read_csv(file, index_col="id") for file in files(name))
    return ours.drop(columns="y"), theirs, ours["y"]
