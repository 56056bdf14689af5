"""Train with a host in its own process, store the model, and score new rows."""

import tempfile

from sklearn.datasets import load_breast_cancer

from hetero_boost import Guest, Params
from hetero_pipelines import connect, load, save

X, y = load_breast_cancer(return_X_y=True, as_frame=True)
ours, theirs = X.iloc[:, :10], X.iloc[:, 10:]  # the index is the id

with tempfile.TemporaryDirectory() as folder, connect({"lab": theirs}, model_dir=folder) as hosts:
    guest = Guest(hosts)
    save(guest.fit(ours[:450], y[:450], Params(rounds=5, depth=3)), folder)
    print(guest.predict(load(folder), ours[450:]).head())
