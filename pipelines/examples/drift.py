"""The world drifts month by month. An updated model follows it, and the frozen one does not."""

import tempfile

import numpy as np
import pandas as pd

from hetero_boost import Guest, Params
from hetero_pipelines import Updater, connect, load, save

draw = np.random.default_rng(0)
ids = pd.RangeIndex(3000, name="customer")
month = np.asarray(ids // 500)
ours = pd.DataFrame({"income": draw.normal(size=len(ids))}, ids)
theirs = pd.DataFrame(draw.normal(size=(len(ids), 2)), ids, ["late_bills", "roaming"])
turn = month * np.pi / 8  # roaming comes to matter, and late bills cease to
risk = 2 * (np.cos(turn) * theirs.late_bills + np.sin(turn) * theirs.roaming) - ours.income
default = (risk + draw.normal(size=len(ids)) > 1).rename("default")

with tempfile.TemporaryDirectory() as folder, connect({"telco": theirs}, model_dir=folder) as hosts:
    guest = Guest(hosts)
    params = Params(rounds=6, depth=2, bins=16)
    frozen = save(guest.fit(ours[month == 0], default[month == 0], params), folder)
    updater = Updater(
        guest,
        folder,
        Params(rounds=4),
        rows_per_update=500,
        on_new_version=lambda old, new: print(f"version {new.version} replaces {old.version}"),
    )
    for start in range(500, 2500, 200):  # outcomes arrive a few at a time
        updater.add(ours[start : start + 200], default[start : start + 200])
    for name, model in (("frozen", frozen), ("updated", load(folder))):
        report = guest.evaluate(model, ours[month == 5], default[month == 5])
        print(f"{name}: AUC {report['metrics']['auc']:.3f} in the last month")
