"""The public `Guest`: the party with the labels, which starts every job.

An attempt is one try at a job; a job that is retried or resumed has several. A refit trains a
model's next version from no trees, whereas a warm start keeps the trees.
"""

import copy
import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import pandas as pd
from numpy.typing import ArrayLike

from hetero_boost.callbacks import Callback, CallbackList, checked_callbacks
from hetero_boost.data.lazy_frame import require_frame
from hetero_boost.errors import InvalidArgument
from hetero_boost.guest import admin
from hetero_boost.guest.announcing import announced
from hetero_boost.guest.backtest import plan_back_test
from hetero_boost.guest.checkpoint import CheckpointStore, NoCheckpoints
from hetero_boost.guest.comparison import Comparison, wants_comparison
from hetero_boost.guest.counting import CountingJob
from hetero_boost.guest.fit import TrainingJob
from hetero_boost.guest.hosts import HostLink, Hosts
from hetero_boost.guest.notebook import notebook_bars
from hetero_boost.guest.plan import Validation, make_plan
from hetero_boost.guest.predict import (
    PredictionJob,
    PredictionResult,
    predict,
    read_job,
    with_drift,
)
from hetero_boost.guest.predict_own import predict_with_own
from hetero_boost.guest.retry import run_with_retries
from hetero_boost.guest.screen import screen
from hetero_boost.guest.screen_plan import make_screen_plan
from hetero_boost.guest.share_proof import naming_stale_shares
from hetero_boost.guest.status import JobStatus, JobTracker
from hetero_boost.guest.train import train
from hetero_boost.guest.tuning.figures import FigureStore
from hetero_boost.guest.tuning.job import tune
from hetero_boost.guest.tuning.plan import make_tuning_plan
from hetero_boost.guest.tuning.result import Tuning
from hetero_boost.model import Model
from hetero_boost.model.display import with_display
from hetero_boost.model.score_cache import Cache, MemoryScoreCache
from hetero_boost.model.scores import as_frame
from hetero_boost.params import Params, PredictSettings, TuneSettings
from hetero_boost.protocols.guest_half import GradientFunction, guest_half
from hetero_boost.records import RANDOM_ID, random_id
from hetero_boost.screening.result import Screening
from hetero_boost.settings.keywords import explains_unknown_keywords
from hetero_boost.wire.public_errors import public_errors
from hetero_boost.wire.requests import Task
from hetero_boost.workers.choose import choose_workers
from hetero_transfer.channel import Endpoint
from hetero_transfer.errors import PeerFailure

logger = logging.getLogger(__name__)


class Guest:
    """The party with the labels. It trains and uses models together with its hosts.

    A table is a DataFrame whose index holds the ids, by which the parties' rows are matched. Each
    call is one job. If a host service is lost during a job, the guest tries again by itself, and
    says so through `logging`.

    Parameters
    ----------
    hosts : mapping, optional
        What `hetero_pipelines.connect` yields, or a name for the guest's end of each
        `hetero_transfer.memory_pair`. With no hosts, this is ordinary gradient boosting.
    workers : int, optional
        The number of threads for encryption. By default one for each core.
    scheduler : distributed.Client or callable, optional
        A Dask cluster of the guest's own, to do that work in place of threads. Its workers get the
        private key. A function that returns a new client is called for each attempt, so that a job
        outlives a restart of the scheduler; the guest closes those clients.
    insecure_scheduler : bool, default False
        Allow a cluster that is neither on loopback nor behind TLS.
    cache : hetero_pipelines.ScoreCache, optional
        Where raw scores are kept, so that a table that was scored before needs only the newer
        rounds. By default the last eight tables are kept in memory.
    job_id : str, optional
        The id under which all parties record this guest's first job, as 32 lower-case hexadecimal
        digits. By default, and for every later job, the id is random.

    Raises
    ------
    InvalidArgument
        If an argument is wrong.

    Examples
    --------
    >>> import tempfile
    >>> import pandas as pd
    >>> from hetero_boost import Guest, Params
    >>> from hetero_pipelines import connect
    >>> ours = pd.DataFrame({"age": [30] * 40})
    >>> theirs = pd.DataFrame({"calls": range(40)})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     with connect({"telco": theirs}, model_dir=folder) as hosts:
    ...         guest = Guest(hosts)
    ...         model = guest.fit(ours, theirs.calls > 19, Params(rounds=2))
    ...         scores = guest.predict(model, ours)
    >>> scores["prediction"].tolist()[18:22]
    [False, False, True, True]
    """

    @explains_unknown_keywords
    def __init__(
        self,
        hosts: Mapping[str, HostLink | Endpoint] | None = None,
        *,
        workers: int | None = None,
        scheduler: Any = None,
        insecure_scheduler: bool = False,
        cache: Cache | None = None,
        job_id: str | None = None,
    ) -> None:
        if cache is not None and not hasattr(cache, "put"):
            raise InvalidArgument("cache: should be a hetero_pipelines.ScoreCache")
        if job_id is not None and not (isinstance(job_id, str) and re.fullmatch(RANDOM_ID, job_id)):
            raise InvalidArgument("job_id: should be 32 lower-case hexadecimal digits")
        self._hosts = Hosts(hosts or {})
        self._start_workers = choose_workers(workers, scheduler, insecure_scheduler)
        self._has_cluster = scheduler is not None
        self._start_threads = choose_workers(None if self._has_cluster else workers)
        self._cache = MemoryScoreCache() if cache is None else cache
        self._next_job_id = job_id
        self._tracker: JobTracker | None = None

    @property
    def status(self) -> JobStatus | None:
        """The `JobStatus` of the running job or else of the last, and None before the first.

        Another thread may read it while a job runs.
        """
        return None if self._tracker is None else self._tracker.status()

    @public_errors()
    @announced(Task.SCREEN)
    @explains_unknown_keywords
    def screen(
        self,
        X: pd.DataFrame,
        y: ArrayLike | None = None,
        params: Params | None = None,
        *,
        weight: ArrayLike | None = None,
        compare: pd.DataFrame | None = None,
    ) -> Screening:
        """Measure what each column of each party says about the labels, before any training.

        The figures are those of the rows that every host knows. No model is made or stored.
        Without labels, this only counts the ids that each host has too, and no party learns which.

        Parameters
        ----------
        X : DataFrame
            The guest's columns, indexed by id. With labels, each id may appear once.
        y : array-like, optional
            A label for each row. A Series is matched to `X` by its index, and anything else by
            position.
        params : Params, optional
            The settings, of which those for the protocol, the columns, the labels and matching
            apply. `bins` is 10 unless it is given. With labels, the sealed protocol is refused.
        weight : array-like, optional
            A weight for each row, matched to `X` as `y` is.
        compare : DataFrame, optional
            The guest's columns in a second period, for each column's population stability index.
            A host's table for those rows is its validation dataset.

        Returns
        -------
        Screening
            The match rate, and the figures of each column and of each of its bins.

        Raises
        ------
        InvalidArgument
            If an argument or a setting is wrong.
        DataError
            If the guest's tables or labels cannot be used.
        TooFewMatches
            If no row is known to every host, or fewer than `min_matched` asks for.
        PeerError
            If a host refuses the job, fails, or is too old to screen.
        PeerUnavailable, WorkerLost
            If a host cannot be reached, or if it or a Dask worker is lost and does not come back.
        MachineError, BackendError
            If this machine or the guest's cluster fails.

        Examples
        --------
        >>> import pandas as pd
        >>> from hetero_boost import Guest
        >>> X = pd.DataFrame({"region": ["north"] * 4 + ["south"] * 4})
        >>> screening = Guest().screen(X, [0, 0, 1, 1, 0, 0, 0, 1])
        >>> screening.columns[["column", "iv", "missing"]].round(2)
           column    iv  missing
        0  region  0.29      0.0
        """
        if y is None:
            counting = CountingJob(self._hosts, X, params, weight, compare)
            tracker = self._begin_job()
            return run_with_retries(tracker, self._hosts, self._start_workers, counting.attempt)
        plan = make_screen_plan(X, y, params, weight, compare, self._hosts)
        protocol = guest_half(plan.params.protocol)
        protocol.check_screening(plan.params, len(self._hosts))
        tracker = self._begin_job()
        tracker.protocol = plan.params.protocol
        attempt = partial(screen, protocol=protocol, plan=plan)
        return run_with_retries(tracker, self._hosts, self._start_workers, attempt)

    @public_errors()
    @announced(Task.TRAIN)
    @explains_unknown_keywords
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
        checkpoints: CheckpointStore | None = None,
        resume: bool = False,
        own_model: bool = True,
        promote_if_better: bool = False,
        progress: bool = True,
    ) -> Model:
        """Train a new model, or the next version of one, on the rows that every host knows.

        Parameters
        ----------
        X : DataFrame
            The guest's columns, indexed by id. Each id may appear once.
        y : array-like
            A label for each row. A Series is matched to `X` by its index, and anything else by
            position.
        params : Params, optional
            The training settings. In a warm start or a refit, those not given are the model's own.
        weight : array-like, optional
            A weight for each row, matched to `X` as `y` is.
        validation : tuple, optional
            (X, y) or (X, y, weight): rows to measure each round on, as early stopping needs.
        warm_start : Model, optional
            Add rounds to this model, as its next version.
        refit : Model, optional
            Train this model's next version from scratch.
        gradients : callable, optional
            An objective of your own. `gradients(y, raw_scores)` returns the gradients and the
            hessians, each in the shape of `raw_scores`.
        callbacks : sequence of Callback
            Told of each round. They can stop training.
        checkpoints : hetero_pipelines.Checkpoints, optional
            Where each round is stored, so that the job can be resumed if this process ends.
        resume : bool, default False
            Finish the job in `checkpoints`. Give the same data and hosts as that job had. If there
            is no checkpoint, a new job starts, even if the last one has finished and was saved.
        own_model : bool, default True
            Also train a model of the guest's columns alone, and keep it with the version, for
            `unmatched="own"`.
        promote_if_better : bool, default False
            Compare the new version with the one in `warm_start` or `refit`, on the same validation
            rows. The verdict is `summary["promotion"]`, and `hetero_pipelines.save` makes the
            version current only if it is no worse. For a refit or a sealed model, the hosts first
            serve a prediction with the parent.
        progress : bool, default True
            In a Jupyter notebook, show a progress bar.

        Returns
        -------
        Model
            The guest's share of the new version. The hosts have stored theirs, but this one is not
            stored until you pass it to `hetero_pipelines.save`.

        Raises
        ------
        InvalidArgument
            If an argument or a setting is wrong.
        DataError
            If the guest's table or labels cannot be used, or training diverges.
        TooFewMatches
            If no row is known to every host, or fewer than `min_matched` asks for.
        PeerError
            If a host refuses the job or fails.
        PeerUnavailable, WorkerLost
            If a host cannot be reached, or if it or a Dask worker is lost and does not come back.
        MachineError, BackendError
            If this machine or the guest's cluster fails.

        Examples
        --------
        >>> import pandas as pd
        >>> from hetero_boost import Guest, Params
        >>> X = pd.DataFrame({"age": range(40)})
        >>> guest = Guest()
        >>> first = guest.fit(X, X.age > 25, Params(rounds=5, depth=2))
        >>> second = guest.fit(X, X.age > 25, Params(rounds=3), warm_start=first)
        >>> second.version, second.rounds, second.params.depth
        (2, 8, 2)
        """
        bars = notebook_bars() if progress else []
        callback = CallbackList([*checked_callbacks(callbacks), *bars])
        if gradients is not None and not callable(gradients):
            raise InvalidArgument("gradients: should be a function")
        if checkpoints is not None and not hasattr(checkpoints, "locked"):
            raise InvalidArgument("checkpoints: should be a hetero_pipelines.Checkpoints")
        if resume and checkpoints is None:
            raise InvalidArgument("resume: needs the checkpoints of the job that broke")
        store = checkpoints or NoCheckpoints()
        with store.locked():
            resumed = store.load() if resume else None
            if resume and resumed is None:
                logger.warning("there is no checkpoint to resume, so this is a new job")
            parent = warm_start or refit
            is_compared = wants_comparison(promote_if_better, parent, resumed)
            plan = make_plan(
                X,
                y,
                params,
                weight=weight,
                validation=validation,
                warm_start=warm_start,
                refit=refit,
                resumed=resumed,
                gradients=gradients,
                hosts=self._hosts,
            )
            comparison = None
            if parent is not None and is_compared:
                score = on_validation_datasets(self).predict
                comparison = Comparison(plan, parent, score, is_refit=refit is not None)
            job = TrainingJob(
                plan=replace(plan, is_compared=is_compared),
                protocol=guest_half(plan.params.protocol),
                cache=self._cache,
                callback=callback,
                checkpoints=store,
            )
            if self._has_cluster:
                job.protocol.check_cluster()
            tracker = self._begin_job(resumed.job_id if resumed else None)
            return train(
                job,
                tracker,
                self._hosts,
                self._start_workers,
                resumed,
                self._start_threads,
                own_model=own_model,
                comparison=comparison,
            )

    @public_errors()
    @announced(Task.TRAIN)
    @explains_unknown_keywords
    def tune(
        self,
        X: pd.DataFrame,
        y: ArrayLike,
        params: Params | None = None,
        grid: Mapping[str, Iterable[Any]] | None = None,
        *,
        folds: int = 5,
        trials: int | None = None,
        weight: ArrayLike | None = None,
        gradients: GradientFunction | None = None,
        cache: FigureStore | None = None,
    ) -> Tuning:
        """Compare settings by cross-validation, on the rows that every host knows.

        Ids are matched once. Folds are stratified, and keep each customer's rows together. No party
        stores a model. The progress and the time left go to the logger `hetero_boost.tuning`, at
        the level INFO. A `Host` in this process serves the whole call with one call of its `fit`.

        Parameters
        ----------
        X : DataFrame
            The guest's columns, indexed by id. Each id may appear once.
        y : array-like
            A label for each row, matched to `X` as in `fit`.
        params : Params, optional
            The settings that all trials have in common. The first of its `metrics` ranks them.
            Rows that `holdout` or `validate_from` would validate on are left out of every fold.
        grid : mapping, optional
            The values to try for each setting. Each combination is a trial. By default there is
            one trial, with `params` as they are.
        folds : int, default 5
            How many parts the customers are dealt into. Each trial is trained once without each.
        trials : int, optional
            Try only so many of the combinations, drawn by the seed.
        weight : array-like, optional
            A weight for each row, matched to `X` as `y` is.
        gradients : callable, optional
            An objective of your own, as in `fit`. With one, `cache` is not used.
        cache : hetero_pipelines.TrialCache, optional
            Where the figures of each finished fit are kept, so that no later call repeats it.

        Returns
        -------
        Tuning
            The trials as a DataFrame, and the best settings.

        Raises
        ------
        InvalidArgument
            If an argument or a setting is wrong, or a setting cannot be tried.
        DataError
            If the guest's table or labels cannot be used, or are too few for the folds.
        TooFewMatches
            If no row is known to every host, or fewer than `min_matched` asks for.
        PeerError
            If a host fails, or refuses. It does so before any fit, if its policy or its caps do
            not allow them all.
        PeerUnavailable, WorkerLost
            If a host cannot be reached, or if it or a Dask worker is lost and does not come back.
        MachineError, BackendError
            If this machine or the guest's cluster fails.

        Examples
        --------
        >>> import pandas as pd
        >>> from hetero_boost import Guest, Params
        >>> X = pd.DataFrame({"age": range(200)})
        >>> y = X.age.between(50, 149)
        >>> tuning = Guest().tune(X, y, Params(rounds=1), {"depth": [1, 2]}, folds=3)
        >>> Guest().fit(X, y, tuning.best).params.depth
        2
        """
        settings = TuneSettings(folds=folds, trials=trials)
        if cache is not None and not isinstance(cache, FigureStore):
            raise InvalidArgument("cache: should be a hetero_pipelines.TrialCache")
        plan = make_tuning_plan(
            X, y, params, grid, settings, weight=weight, gradients=gradients, hosts=self._hosts
        )
        if self._has_cluster:
            guest_half(plan.training.params.protocol).check_cluster()
        return tune(plan, X.index, self._begin_job(), self._hosts, self._start_workers, cache)

    @public_errors()
    @announced(Task.PREDICT)
    @explains_unknown_keywords
    def predict(
        self,
        model: Model,
        X: pd.DataFrame,
        *,
        rounds: int | None = None,
        unmatched: Literal["empty", "average", "own"] = "empty",
        min_matched: float = 0,
        raw: bool = False,
        leaves: bool = False,
        explain: bool = False,
        shap: bool = False,
        reasons: int | None = None,
        reasons_towards: Any = None,
        reason_text: Mapping[str, str] | None = None,
        points: str | None = None,
    ) -> pd.DataFrame:
        """Score a table, together with the hosts that own a split of the model.

        Parameters
        ----------
        model : Model
            The version to score with.
        X : DataFrame
            The guest's columns, indexed by id. An id may appear more than once.
        rounds : int, optional
            Use only the model's first rounds.
        unmatched : {"empty", "average", "own"}, default "empty"
            What a row gets that some host does not know: no score, the average over both branches
            of each host's splits, or the score of a model of the guest's columns alone.
        min_matched : float, default 0
            Fail if a smaller fraction of the rows is known to every host.
        raw : bool, default False
            Add the raw scores, which XGBoost calls margins.
        leaves : bool, default False
            Add the leaf that each row reaches in each tree.
        explain : bool, default False
            Add each column's contribution to the raw score, and the top reasons. Each of the next
            three implies it.
        shap : bool, default False
            Give exact SHAP values as the contributions. Each host's policy must allow that.
        reasons : int, optional
            The most reasons for one row. By default 3.
        reasons_towards : label, "up" or "down", optional
            Give only the reasons that pushed towards this class or, for amounts, in this direction.
        reason_text : mapping, optional
            By the guest's column, the text of its reason, in addition to those from training.
        points : str, optional
            A scale such as "600:50:20" for the column `points`, in place of that from training.

        Returns
        -------
        DataFrame
            Indexed like `X`, with the columns `prediction`, `matched` and `version`. A binary model
            adds `probability`, and a multiclass model `probability_CLASS` for each class. A sealed
            model adds `withheld`, which is true where the host's policy allowed no score. With
            `unmatched="own"`, the column `own_model` marks the rows that were scored so. The job's
            summary is in `.attrs`.

        Raises
        ------
        InvalidArgument
            If an argument is wrong, or the model needs a host that this guest does not have.
        DataError
            If `X` lacks a column of the model, or has a cell that cannot be read.
        TooFewMatches
            If no row is known to every host, or fewer than `min_matched` asks for.
        PeerError
            If a host refuses the job or fails.
        PeerUnavailable, WorkerLost
            If a host cannot be reached, or if it or a Dask worker is lost and does not come back.
        MachineError
            If this machine or the guest's cluster fails.

        Examples
        --------
        >>> import pandas as pd
        >>> from hetero_boost import Guest, Params
        >>> X = pd.DataFrame({"age": range(40)})
        >>> model = Guest().fit(X, X.age > 25, Params(rounds=5))
        >>> Guest().predict(model, pd.DataFrame({"age": [20, 30]}, index=["a", "b"])).round(1)
           prediction  probability  matched  version
        a       False          0.1     True        1
        b        True          0.8     True        1
        """
        settings = PredictSettings(
            rounds=rounds,
            unmatched=unmatched,
            min_matched=min_matched,
            raw=raw,
            leaves=leaves,
            explain=explain,
            shap=shap,
            reasons=reasons,
            reasons_towards=reasons_towards,
            reason_text=reason_text or {},
            points=points,
        )
        _require_model(model)
        require_frame(X)
        job = read_job(with_display(model, settings), X, settings, self._cache)
        result = self._run_prediction(job)
        frame = as_frame(job.model, result.prediction, job.explaining, raw=raw)
        if unmatched == "own":
            frame.insert(list(frame).index("matched") + 1, "own_model", ~frame["matched"])
        frame.index = X.index
        frame.attrs.update(result.summary.items())
        return frame

    @public_errors()
    @announced(Task.PREDICT)
    @explains_unknown_keywords
    def evaluate(
        self,
        model: Model,
        X: pd.DataFrame,
        y: ArrayLike | None = None,
        *,
        weight: ArrayLike | None = None,
        rounds: int | None = None,
        unmatched: Literal["empty", "average", "own"] = "empty",
        min_matched: float = 0,
        by: str | ArrayLike | None = None,
        compare: Model | None = None,
    ) -> dict[str, Any]:
        """Back-test a model: score rows together with the hosts, and measure the scores.

        Parameters
        ----------
        model : Model
            The version to test.
        X : DataFrame
            The guest's columns, indexed by id. An id may appear more than once.
        y : array-like, optional
            A label for each row. A Series is matched to `X` by its index, and anything else by
            position. Without labels, only the match rate and the drift are measured.
        weight : array-like, optional
            A weight for each row, matched to `X` as `y` is.
        rounds : int, optional
            Use only the model's first rounds.
        unmatched : {"empty", "average", "own"}, default "empty"
            Leave out the rows that some host does not know, or count them with the score that
            `predict` would give them.
        min_matched : float, default 0
            Fail if a smaller fraction of the rows is known to every host.
        by : str or array-like, optional
            A column of `X`, a part of its ids, or a value for each row. Each segment gets figures
            of its own, with intervals. Dates are grouped by month.
        compare : Model, optional
            Another version to measure on the same rows, in a second job.

        Returns
        -------
        dict
            The job's summary. `metrics` has every metric that suits the objective. `match_rate` is
            the fraction of the rows that every host knew. `psi` is the population stability index
            of their scores against those in training, or None if only some rounds were used. For
            a sealed model, `withheld_rows` counts the rows that had no score, and are left out.
            `columns` has the drift of each of the guest's columns. `by` adds `segments`, and
            `compare` adds `compare`.

        Raises
        ------
        InvalidArgument
            If an argument is wrong, or the model needs a host that this guest does not have.
        DataError
            If `X` cannot be read as the model's columns, or `y` has a label that the model lacks,
            or the host withholds every score.
        TooFewMatches
            If no row is known to every host, or fewer than `min_matched` asks for.
        PeerError
            If a host refuses the job or fails.
        PeerUnavailable, WorkerLost
            If a host cannot be reached, or if it or a Dask worker is lost and does not come back.
        MachineError
            If this machine or the guest's cluster fails.

        Examples
        --------
        >>> import pandas as pd
        >>> from hetero_boost import Guest, Params
        >>> X = pd.DataFrame({"age": range(40)})
        >>> model = Guest().fit(X, X.age > 25, Params(rounds=5))
        >>> report = Guest().evaluate(model, X, X.age > 25)
        >>> report["metrics"]["auc"], report["match_rate"]
        (1.0, 1.0)
        """
        settings = PredictSettings(rounds=rounds, unmatched=unmatched, min_matched=min_matched)
        _require_model(model)
        require_frame(X)
        if compare is not None and not isinstance(compare, Model):
            raise InvalidArgument("compare: should be a Model, as `fit` or `load` returns it")
        back_test = plan_back_test(
            model, X, y, settings, self._cache, weight=weight, by=by, rival=compare
        )
        return back_test.run(self._run_prediction)

    @public_errors()
    def release(self) -> dict[str, int]:
        """Have every host end this guest's jobs, and free the snapshots that it holds for them.

        A host service keeps its snapshot of a table for a while after a job breaks, in case the
        job is resumed. Call this when none will be.

        Returns
        -------
        dict
            By host, the number of jobs that it released.

        Raises
        ------
        PeerError, PeerUnavailable
            If a host refuses, or cannot be reached. The other hosts have still been asked.

        Examples
        --------
        >>> from hetero_boost import Guest
        >>> Guest().release()
        {}
        """
        released = {}
        for name, answer in admin.release(self._hosts).items():
            if isinstance(answer, PeerFailure):
                raise answer
            released[name] = answer
        return released

    def _begin_job(self, resumed_job_id: str | None = None) -> JobTracker:
        """Start to track a job. A resumed one keeps the id that it had."""
        self._tracker = JobTracker(resumed_job_id or self._next_job_id or random_id())
        self._next_job_id = None
        return self._tracker

    def _run_prediction(self, job: PredictionJob) -> PredictionResult:
        """Run a prediction job with this guest's hosts, trying again if one is lost."""
        if self._has_cluster:
            guest_half(job.model.params.protocol).check_cluster()
        attempt = partial(predict_with_own if job.settings.unmatched == "own" else predict, job=job)
        with naming_stale_shares():
            result = run_with_retries(self._begin_job(), self._hosts, self._start_workers, attempt)
        return with_drift(job, result)


def on_validation_datasets(guest: Guest) -> Guest:
    """Return a guest like this one, with the same cache, that scores validation rows.

    A host may keep those in another dataset than the rows to train on.
    """
    links = {
        name: replace(link, dataset=link.validation_dataset or link.dataset)
        for name, link in guest._hosts.items()
    }
    other = copy.copy(guest)
    other._hosts = Hosts(links, guest._hosts.connecting)
    other._next_job_id = None
    return other


def _require_model(model: object) -> None:
    if not isinstance(model, Model):
        raise InvalidArgument("model: should be a Model, as `fit` or `load` returns it")
