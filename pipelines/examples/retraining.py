"""Each month, add a few rounds on that month's outcomes. Ids are (customer, month)."""

import tempfile

import numpy as np
import pandas as pd

from hetero_boost import Guest, Params
from hetero_pipelines import connect, save

draw = np.random.default_rng(0)
months = ["2025-01", "2025-02", "2025-03"]
ids = pd.MultiIndex.from_product([range(1000), months], names=["customer", "month"])
ours = pd.DataFrame({"income": draw.normal(size=len(ids))}, ids)
# The host's row for a month holds what it knew when that month began, before the outcome.
theirs = pd.DataFrame(draw.normal(size=(len(ids), 2)), ids, ["late_bills", "roaming"])
month = ids.get_level_values("month")
risk = theirs.late_bills - ours.income + 2 * theirs.roaming * (month >= "2025-02")
default = (risk + draw.normal(size=len(ids)) > 1).rename("default")
january, february, march = (month == name for name in months)

with tempfile.TemporaryDirectory() as folder, connect({"telco": theirs}, model_dir=folder) as hosts:
    guest = Guest(hosts)
    first = save(guest.fit(ours[january], default[january], Params(rounds=6, depth=3)), folder)
    second = guest.fit(ours[february], default[february], Params(rounds=6), warm_start=first)
    for model in (first, save(second, folder)):
        report = guest.evaluate(model, ours[march], default[march])
        print(f"version {model.version} on March: AUC {report['metrics']['auc']:.3f}")
