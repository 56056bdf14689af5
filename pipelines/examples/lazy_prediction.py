"""Score a table, add rounds, and score it again: only the new rounds are walked."""

import tempfile

from sklearn.datasets import load_breast_cancer

from hetero_boost import Guest, Params
from hetero_pipelines import connect

X, y = load_breast_cancer(return_X_y=True, as_frame=True)
ours, theirs = X.iloc[:, :10], X.iloc[:-5, 10:]  # the host does not know the last five

with tempfile.TemporaryDirectory() as folder, connect({"lab": theirs}, model_dir=folder) as hosts:
    guest = Guest(hosts)
    first = guest.fit(ours[:400], y[:400], Params(rounds=8, depth=3))
    second = guest.fit(ours[:400], y[:400], Params(rounds=2), warm_start=first)
    for model in (first, second):
        scores = guest.predict(model, ours[400:], unmatched="average", raw=True)
        print(f"version {model.version} was walked from round {scores.attrs['start_round']}")
    print(scores.tail(7))
