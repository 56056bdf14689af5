"""The party with the labels."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hetero_boost import prediction
from hetero_boost.cache import Cache, RecentScores
from hetero_boost.callbacks import Callback
from hetero_boost.checkpoint import Checkpoint
from hetero_boost.fit import Fit
from hetero_boost.ids import read_ids
from hetero_boost.job import HostLink, Job, check_host_name
from hetero_boost.labelled import Targets, read_labelled
from hetero_boost.labels import as_targets
from hetero_boost.metrics import stability_index
from hetero_boost.model import Model
from hetero_boost.params import Params, Scoring
from hetero_boost.plan import GradientFunction, Plan, Validation, make_plan
from hetero_boost.table import read_columns, require_frame
from hetero_boost.workers import worker_count
from hetero_crypto import backends
from hetero_transfer.channel import Endpoint


class Guest:
    """Trains and uses models together with its hosts. Tables are DataFrames indexed by id.

    `hosts` is what `connect` yields, or a name for each end of a `memory_pair`. With none, this is
    ordinary boosting. `workers` is the number of threads, by default one per core.
    """

    def __init__(
        self, hosts: Mapping[str, HostLink | Endpoint] | None = None, *, workers: int | None = None
    ) -> None:
        self._links = {}
        for name, host in (hosts or {}).items():
            check_host_name(name)
            self._links[name] = host if isinstance(host, HostLink) else HostLink(host)
        self._workers = worker_count(workers)
        self._cache: Cache = RecentScores()

    def fit(
        self,
        X: pd.DataFrame,
        y: ArrayLike,
        params: Params | None = None,
        *,
        weight: ArrayLike | None = None,
        validation: Validation | None = None,
        warm_start: Model | None = None,
        refit: Model | None = None,
        gradients: GradientFunction | None = None,
        callbacks: Sequence[Callback] = (),
    ) -> Model:
        """Train a new model, or the next version of `warm_start` or of `refit`.

        `validation` is (X, y) or (X, y, weight). `gradients(y, raw_scores)` returns gradients and
        hessians to use in place of the objective's.
        """
        plan = make_plan(
            X,
            y,
            params,
            weight=weight,
            validation=validation,
            warm_start=warm_start,
            refit=refit,
            gradients=gradients,
        )
        return self._fit(plan, callbacks)

    def predict(
        self,
        model: Model,
        X: pd.DataFrame,
        *,
        rounds: int | None = None,
        unmatched: Literal["empty", "average"] = "empty",
        min_matched: float = 0,
        raw: bool = False,
        leaves: bool = False,
    ) -> pd.DataFrame:
        """The columns of scores.csv, indexed like X. The job's summary is in `.attrs`."""
        scoring = Scoring(
            rounds=rounds, unmatched=unmatched, min_matched=min_matched, raw=raw, leaves=leaves
        )
        require_frame(X)
        ids, table = read_ids(X.index, repeats=True), read_columns(X, model.share.columns)
        with self._job() as job:
            found = prediction.predict(job, model, ids, table, scoring, self._cache)
        frame = prediction.as_frame(model, found, raw=raw)
        frame.index = X.index
        return frame

    def evaluate(
        self,
        model: Model,
        X: pd.DataFrame,
        y: ArrayLike,
        *,
        weight: ArrayLike | None = None,
        rounds: int | None = None,
        unmatched: Literal["empty", "average"] = "empty",
        min_matched: float = 0,
    ) -> dict[str, Any]:
        """Back-test on labelled rows: `metrics`, `match_rate`, and the scores' drift as `psi`."""
        scoring = Scoring(rounds=rounds, unmatched=unmatched, min_matched=min_matched)
        require_frame(X)
        labelled = read_labelled(model.share.columns, X, y, weight, repeats=True)
        as_targets(labelled.labels, model.params, model.classes)
        with self._job() as job:
            found = prediction.predict(
                job, model, labelled.ids, labelled.table, scoring, self._cache
            )
        scored = labelled.ids.rows if unmatched == "average" else found.rows
        scores = found.scores[scored]
        every_metric = model.params.model_copy(update={"metrics": ()})
        targets = Targets(model.model_copy(update={"params": every_metric}), labelled, scored)
        # The training scores of a shorter model are not kept, so there is nothing to compare with.
        whole = rounds in (None, model.rounds) and np.size(found.rows)
        return found.summary | {
            "match_rate": len(found.rows) / len(X),
            "metrics": targets.metrics(scores),
            "psi": stability_index(model.bands, found.scores[found.rows]) if whole else None,
        }

    def _job(self) -> Job:
        return Job(self._links, self._workers)

    def _fit(
        self,
        plan: Plan,
        callbacks: Sequence[Callback],
        resumed: Checkpoint | None = None,
        keep: Callable[[Checkpoint], None] = lambda checkpoint: None,
    ) -> Model:
        if self._links and backends.chosen() == "gmp":
            warnings.warn(
                "training is on the slow path (gmpy2); the fast one needs a CPU with AVX2, and a "
                "C++ compiler when hetero-boost is installed",
                stacklevel=3,
            )
        with self._job() as job:
            return Fit(job, plan, resumed, self._cache, callbacks, keep).run()
