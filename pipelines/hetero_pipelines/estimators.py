"""scikit-learn estimators. They run at the guest, and connect to the hosts for each call.

Pickles name this module, so the two estimators stay defined here.

A local host is a host that the guest starts itself, as a child process, instead of calling a
service.
"""

import inspect
import tempfile
import textwrap
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from hetero_boost.data.labels import label_key
from hetero_boost.errors import DataError, InvalidArgument, TooFewMatches
from hetero_boost.guest.guest import Guest
from hetero_boost.model import Model
from hetero_boost.params import Params
from hetero_boost.settings import unknown_setting
from hetero_boost.wire.public_errors import public_errors
from hetero_pipelines.connecting.connect import connect
from hetero_transfer.errors import HeteroBoostError, PeerError

EstimatorClass = TypeVar("EstimatorClass", bound=type)

_PICKLE_FORMAT = 1
_PICKLE_FORMAT_KEY = "_hetero_boost_format"

# scikit-learn has its own ways to choose the positive class, to measure, and to validate.
_NOT_FOR_ESTIMATORS = {
    "positive",
    "metrics",
    "holdout",
    "holdout_by",
    "validate_from",
    "early_stopping_rounds",
    "early_stopping_watch",
}
_TRAINING_SETTINGS = {
    name: field for name, field in Params.model_fields.items() if name not in _NOT_FOR_ESTIMATORS
}
# Every setting of an estimator, with its default. scikit-learn allows no dictionary as a default,
# so None stands for an empty one.
_DEFAULTS: dict[str, Any] = {"hosts": None, "certs": None, "model_dir": None, "workers": None}
_DEFAULTS |= {
    name: None if field.default == {} else field.default
    for name, field in _TRAINING_SETTINGS.items()
}

_CONNECTION_DOCS = """\
hosts : mapping, optional
    A source for each host by name, as `connect` takes them. `X` must then be a DataFrame indexed
    by id. With no hosts, this is ordinary gradient boosting.
certs : str or path, optional
    The guest's folder of certificates, which a host service needs.
model_dir : str or path, optional
    Where local hosts keep their shares. Without it, the shares last only as long as this object,
    so give it if you will pickle the estimator.
workers : int, optional
    The number of threads of the guest, and of each local host. By default one for each core."""


class NotFitted(InvalidArgument, NotFittedError):  # type: ignore[misc]
    """An estimator was asked to predict before `fit`. It is scikit-learn's `NotFittedError` too."""


class WrongInputType(DataError, TypeError):
    """An estimator's input has a type that scikit-learn refuses. It is a `TypeError` too."""


@contextmanager
def _public_validation_errors() -> Iterator[None]:
    """Raise an error of scikit-learn's input checks as one that is both ours and of its class."""
    try:
        yield
    except HeteroBoostError:
        raise
    except NotFittedError as error:
        raise NotFitted(str(error)) from error
    except TypeError as error:
        raise WrongInputType(str(error)) from error
    except ValueError as error:
        raise DataError(str(error)) from error


def _require_known(names: Iterable[str], known: Collection[str]) -> None:
    """Refuse a name that is not a known setting, and say which setting was probably meant."""
    for name in names:
        if name not in known:
            raise unknown_setting(name, known)


def _score_every_row(guest: Guest, model: Model, table: pd.DataFrame) -> pd.DataFrame:
    """Score a table with a sealed model, and fail unless every row gets a score."""
    advice = "An estimator needs a score for every row; `Guest.predict` leaves such rows empty."
    try:  # before any id is scored, since the host counts that
        scores = guest.predict(model, table, min_matched=1)
    except TooFewMatches as error:
        error.add_note(f"A sealed model cannot score a row that its host does not know. {advice}")
        raise
    withheld = int(scores["prediction"].isna().sum())
    if withheld:
        refusal = PeerError(
            model.hosts[0].name,
            f"withheld the scores of {withheld:,} rows, which are past its max_scorings_per_id",
        )
        refusal.add_note(advice)
        raise refusal
    return scores


def _constructor_signature() -> inspect.Signature:
    """Return the signature of a constructor that takes each setting by keyword."""
    parameters = [inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)]
    for name, default in _DEFAULTS.items():
        parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default))
    return inspect.Signature(parameters)


def _document_settings(estimator: EstimatorClass) -> EstimatorClass:
    """Replace `{settings}` in a class's docstring with every setting, as `Params` declares it."""
    entries = [_CONNECTION_DOCS]
    for name, field in _TRAINING_SETTINGS.items():
        description = textwrap.indent(textwrap.fill(field.description or "", 92), "    ")
        entries.append(f"{name} : default {_DEFAULTS[name]!r}\n{description}")
    docstring = inspect.cleandoc(estimator.__doc__ or "")
    estimator.__doc__ = docstring.replace("{settings}", "\n".join(entries))
    return estimator


class _Estimator(BaseEstimator):  # type: ignore[misc]
    """What the classifier and the regressor have in common: settings, pickling and the jobs."""

    def __init__(self, **settings: Any) -> None:
        # By scikit-learn's rules a constructor only stores. The values are checked in `fit`.
        _require_known(settings, _DEFAULTS)
        for name, value in (_DEFAULTS | settings).items():
            setattr(self, name, value)

    # scikit-learn reads an estimator's settings from this signature.
    __init__.__signature__ = _constructor_signature()  # type: ignore[attr-defined]

    def set_params(self, **params: Any) -> Self:
        """Change some settings. They take effect in the next `fit`.

        Parameters
        ----------
        **params
            Any of the settings that the constructor takes.

        Returns
        -------
        self

        Raises
        ------
        UnknownSetting
            If there is no such setting. The message gives the name that was probably meant.

        Examples
        --------
        >>> from hetero_pipelines import HeteroBoostRegressor
        >>> HeteroBoostRegressor().set_params(depth=3)
        HeteroBoostRegressor(depth=3)
        """
        _require_known(params, self.get_params())
        super().set_params(**params)
        return self

    def __getstate__(self) -> dict[str, Any]:
        """Return the state to pickle, with the version of its format."""
        return {**super().__getstate__(), _PICKLE_FORMAT_KEY: _PICKLE_FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore a pickled estimator. A setting that the pickle lacks gets its default."""
        attributes = _DEFAULTS | state
        stored_format = attributes.pop(_PICKLE_FORMAT_KEY, 1)  # state with no version is version 1
        if stored_format > _PICKLE_FORMAT:
            raise DataError(
                f"this pickled {type(self).__name__} has format {stored_format}, from a later "
                "release; upgrade hetero-boost"
            )
        super().__setstate__(attributes)

    def __sklearn_tags__(self) -> Any:
        """Tell scikit-learn that cells may be missing."""
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _has_hosts(self) -> bool:
        if not isinstance(self.hosts, Mapping | None):
            raise InvalidArgument("hosts: should be a dictionary of sources by host name")
        return bool(self.hosts)

    @_public_validation_errors()
    def _read_table(self, X: Any, *, fitting: bool) -> pd.DataFrame:
        """Return `X` as a table indexed by id. Record its columns if `fitting`, or else check them.

        Without hosts nothing is matched, so a row's id is its position, and an index may repeat.
        But `match_by` names id columns, so with that setting the index stays.
        """
        if isinstance(X, pd.DataFrame):
            validate_data(self, X, reset=fitting, skip_check_array=True)
            needs_ids = self._has_hosts() or bool(self.get_params(deep=False)["match_by"])
            return X if needs_ids else X.reset_index(drop=True)
        if self._has_hosts():
            raise InvalidArgument("with hosts, X must be a DataFrame indexed by id")
        array = validate_data(self, X, reset=fitting, ensure_all_finite=False)
        return pd.DataFrame(array, columns=getattr(self, "feature_names_in_", None))

    @_public_validation_errors()
    def _read_labels(self, table: pd.DataFrame, y: Any) -> NDArray[Any]:
        """Return `y` as an array [row], matched to the table by position."""
        if y is None:  # scikit-learn's checks look for these words
            name = type(self).__name__
            raise DataError(f"{name} requires y to be passed, but the target y is None")
        labels = np.asarray(column_or_1d(y, warn=True))
        check_consistent_length(table, labels)
        if len(labels) == 0:
            raise DataError("there are no rows to train on")
        return labels

    @_public_validation_errors()
    def _read_weight(self, table: pd.DataFrame, sample_weight: Any) -> NDArray[np.float64]:
        """Return `sample_weight` as an array [row], matched to the table by position."""
        weight: NDArray[np.float64] = column_or_1d(sample_weight, dtype=np.float64)
        check_consistent_length(table, weight)
        if not weight.any():
            raise DataError("every sample weight is zero")
        return weight

    def _train(
        self,
        table: pd.DataFrame,
        labels: NDArray[Any],
        sample_weight: Any,
        defaults: Mapping[str, Any],
    ) -> Self:
        """Train `model_`. `defaults` has the training settings to use where ours are None."""
        settings = dict(defaults)
        for name, value in self.get_params(deep=False).items():
            if name in Params.model_fields and value is not None:
                settings[name] = value
        params = Params(**settings)

        weight = None
        if sample_weight is not None:
            # scikit-learn expects a row of weight zero to be as if it were absent.
            weight = self._read_weight(table, sample_weight)
            counted = weight != 0
            table = table[counted]
            labels = labels[counted]
            weight = weight[counted]
        if self._has_hosts() and self.model_dir is None:
            self._shares = tempfile.TemporaryDirectory()  # lives as long as the estimator
        with self._connected_guest() as guest:
            self.model_ = guest.fit(table, labels, params, weight=weight, progress=False)
        return self

    def _score_table(self, X: Any) -> pd.DataFrame:
        """Return what `Guest.predict` does for `X`.

        scikit-learn needs a score for every row, so a row that a host lacks gets the average. A
        sealed model has no average, so it refuses such a table.
        """
        with _public_validation_errors():
            check_is_fitted(self, "model_")
        table = self._read_table(X, fitting=False)
        with self._connected_guest() as guest:
            if self.model_.is_sealed:
                return _score_every_row(guest, self.model_, table)
            return guest.predict(self.model_, table, unmatched="average")

    @contextmanager
    def _connected_guest(self) -> Iterator[Guest]:
        """Yield a guest with this estimator's hosts, for one job."""
        folder = self.model_dir or None
        if folder is None and hasattr(self, "_shares"):
            folder = self._shares.name
        sources = self.hosts or {}
        with connect(sources, certs=self.certs, model_dir=folder, workers=self.workers) as hosts:
            yield Guest(hosts, workers=self.workers)


@_document_settings
class HeteroBoostClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """A scikit-learn classifier that trains and predicts together with hosts.

    Parameters
    ----------
    {settings}

    Attributes
    ----------
    model_ : Model
        The guest's share of the fitted model, which `save` can store.
    classes_ : ndarray
        The labels in sorted order. Of two, the last is the positive one.
    n_features_in_ : int
        The number of the guest's columns.
    feature_names_in_ : ndarray
        Their names, if `X` was a DataFrame whose columns are named with strings.

    Raises
    ------
    UnknownSetting
        If there is no such setting. The values of settings are checked in `fit`.

    Examples
    --------
    >>> import pandas as pd
    >>> from hetero_pipelines import HeteroBoostClassifier
    >>> ours = pd.DataFrame({"age": [30] * 40})
    >>> theirs = pd.DataFrame({"calls": range(40)})
    >>> classifier = HeteroBoostClassifier(hosts={"telco": theirs}, rounds=2)
    >>> classifier.fit(ours, theirs.calls > 19).predict(ours[18:22]).tolist()
    [False, False, True, True]
    """

    @public_errors()
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train a new model on the rows that every host knows.

        Parameters
        ----------
        X : DataFrame or array-like of shape (rows, columns)
            The guest's columns. With hosts it must be a DataFrame indexed by id.
        y : array-like of shape (rows,)
            The class of each row, matched to `X` by position.
        sample_weight : array-like of shape (rows,), optional
            The weight of each row. A row of weight zero is left out.

        Returns
        -------
        self

        Raises
        ------
        InvalidArgument
            If a setting is wrong.
        DataError
            If `X`, `y` or `sample_weight` cannot be used. Where scikit-learn raises a `TypeError`,
            it is one too.
        HeteroBoostError
            Whatever `connect` and `Guest.fit` raise.

        Examples
        --------
        >>> from hetero_pipelines import HeteroBoostClassifier
        >>> X = [[age] for age in range(40)]
        >>> y = ["young"] * 20 + ["old"] * 20
        >>> HeteroBoostClassifier(rounds=5).fit(X, y).classes_.tolist()
        ['old', 'young']
        """
        table = self._read_table(X, fitting=True)
        labels = self._read_labels(table, y)
        with _public_validation_errors():
            check_classification_targets(labels)
            self.classes_ = np.unique(labels)
        if len({label_key(label) for label in self.classes_}) < len(self.classes_):
            raise DataError("some labels differ only in spelling or letter case; merge them")
        may_be_binary = self.objective is None or str(self.objective) == "binary"
        if len(self.classes_) <= 2 and may_be_binary:
            defaults = {"objective": "binary", "positive": self.classes_[-1]}
        else:
            defaults = {"objective": "multiclass"}
        return self._train(table, labels, sample_weight, defaults)

    @public_errors()
    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return the probability of each class for each row.

        A row that some host does not know gets the average over both branches of its splits.
        Under the sealed protocol, such a row raises `TooFewMatches`.

        Parameters
        ----------
        X : DataFrame or array-like of shape (rows, columns)
            The guest's columns, as in `fit`.

        Returns
        -------
        ndarray of shape (rows, classes)
            The classes are in the order of `classes_`. One that no matched row had in training
            gets probability zero.

        Raises
        ------
        InvalidArgument
            If the estimator has not been fitted. It is then a `NotFittedError` too.
        DataError
            If `X` has other columns than in `fit`, or cannot be read.
        HeteroBoostError
            Whatever `connect` and `Guest.predict` raise.

        Examples
        --------
        >>> from hetero_pipelines import HeteroBoostClassifier
        >>> X = [[age] for age in range(40)]
        >>> y = ["young"] * 20 + ["old"] * 20
        >>> HeteroBoostClassifier(rounds=5).fit(X, y).predict_proba([[5], [35]]).round(1)
        array([[0.1, 0.9],
               [0.9, 0.1]])
        """
        # [row, class of the model]. A binary model gives only its positive class, which is last.
        by_model_class = self._score_table(X).filter(regex="^probability").to_numpy()
        if by_model_class.shape[1] == 1:
            by_model_class = np.hstack([1 - by_model_class, by_model_class])

        column_of_class = {label_key(label): column for column, label in enumerate(self.classes_)}
        columns = [column_of_class[label_key(label)] for label in self.model_.classes]
        probabilities = np.zeros((len(by_model_class), len(self.classes_)))
        probabilities[:, columns] = by_model_class
        return probabilities

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the most probable class of each row.

        Parameters
        ----------
        X : DataFrame or array-like of shape (rows, columns)
            The guest's columns, as in `fit`.

        Returns
        -------
        ndarray of shape (rows,)
            One of `classes_` for each row.

        Raises
        ------
        HeteroBoostError
            Whatever `predict_proba` raises.

        Examples
        --------
        >>> from hetero_pipelines import HeteroBoostClassifier
        >>> X = [[age] for age in range(40)]
        >>> y = ["young"] * 20 + ["old"] * 20
        >>> HeteroBoostClassifier(rounds=5).fit(X, y).predict([[5], [35]]).tolist()
        ['young', 'old']
        """
        most_probable = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[most_probable])


@_document_settings
class HeteroBoostRegressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """A scikit-learn regressor that trains and predicts together with hosts.

    Its objective is squared error, unless you choose another.

    Parameters
    ----------
    {settings}

    Attributes
    ----------
    model_ : Model
        The guest's share of the fitted model, which `save` can store.
    n_features_in_ : int
        The number of the guest's columns.
    feature_names_in_ : ndarray
        Their names, if `X` was a DataFrame whose columns are named with strings.

    Raises
    ------
    UnknownSetting
        If there is no such setting. The values of settings are checked in `fit`.

    Examples
    --------
    >>> from hetero_pipelines import HeteroBoostRegressor
    >>> X = [[age] for age in range(40)]
    >>> y = [10.0] * 20 + [50.0] * 20
    >>> round(HeteroBoostRegressor(rounds=20, depth=2).fit(X, y).score(X, y), 2)
    1.0
    """

    @public_errors()
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train a new model on the rows that every host knows.

        Parameters
        ----------
        X : DataFrame or array-like of shape (rows, columns)
            The guest's columns. With hosts it must be a DataFrame indexed by id.
        y : array-like of shape (rows,)
            The amount of each row, matched to `X` by position.
        sample_weight : array-like of shape (rows,), optional
            The weight of each row. A row of weight zero is left out.

        Returns
        -------
        self

        Raises
        ------
        InvalidArgument
            If a setting is wrong.
        DataError
            If `X`, `y` or `sample_weight` cannot be used. Where scikit-learn raises a `TypeError`,
            it is one too.
        HeteroBoostError
            Whatever `connect` and `Guest.fit` raise.

        Examples
        --------
        >>> from hetero_pipelines import HeteroBoostRegressor
        >>> X = [[age] for age in range(40)]
        >>> y = [10.0] * 20 + [50.0] * 20
        >>> HeteroBoostRegressor(rounds=5).fit(X, y).model_.rounds
        5
        """
        table = self._read_table(X, fitting=True)
        labels = self._read_labels(table, y)
        return self._train(table, labels, sample_weight, {"objective": "squared"})

    @public_errors()
    def predict(self, X: Any) -> NDArray[np.float64]:
        """Return the predicted amount of each row.

        A row that some host does not know gets the average over both branches of its splits.
        Under the sealed protocol, such a row raises `TooFewMatches`.

        Parameters
        ----------
        X : DataFrame or array-like of shape (rows, columns)
            The guest's columns, as in `fit`.

        Returns
        -------
        ndarray of shape (rows,)
            The amounts, in the units of `y`.

        Raises
        ------
        InvalidArgument
            If the estimator has not been fitted. It is then a `NotFittedError` too.
        DataError
            If `X` has other columns than in `fit`, or cannot be read.
        HeteroBoostError
            Whatever `connect` and `Guest.predict` raise.

        Examples
        --------
        >>> from hetero_pipelines import HeteroBoostRegressor
        >>> X = [[age] for age in range(40)]
        >>> y = [10.0] * 20 + [50.0] * 20
        >>> HeteroBoostRegressor(rounds=20).fit(X, y).predict([[5], [35]]).round()
        array([10., 50.])
        """
        return self._score_table(X)["prediction"].to_numpy(np.float64, copy=True)
