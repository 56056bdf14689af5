"""The public `load` and `save`, by which the guest reads and adds versions of a model."""

import os
import warnings
from numbers import Integral

from hetero_boost.errors import InvalidArgument
from hetero_boost.model import Model
from hetero_boost.wire.public_errors import public_errors
from hetero_pipelines.storage.models import ModelStore


@public_errors()
def load(folder: str | os.PathLike[str], version: int | None = None) -> Model:
    """Read the guest's share of one version of a model from its directory.

    Parameters
    ----------
    folder : str or path
        The model's directory, as `save` or `hetero-boost train` wrote it.
    version : int, optional
        The version's number. By default the current version.

    Returns
    -------
    Model
        That version.

    Raises
    ------
    InvalidArgument
        If `folder` is not a path, or `version` is not a whole number.
    DataError
        If there is no such model or version, or its file is damaged or from a later release. Also
        if it is not known which version is current.
    MachineError
        If a file cannot be read.

    Examples
    --------
    >>> import tempfile
    >>> import pandas as pd
    >>> from hetero_boost import Guest, Params
    >>> from hetero_pipelines import load, save
    >>> X = pd.DataFrame({"age": range(40)})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     first = save(Guest().fit(X, X.age > 25, Params(rounds=2)), folder)
    ...     second = save(Guest().fit(X, X.age > 25, warm_start=first), folder)
    ...     load(folder).rounds, load(folder, version=1).rounds
    (4, 2)
    """
    if isinstance(version, bool) or not isinstance(version, Integral | None):
        raise InvalidArgument(f"version: should be a whole number, not {version!r}")
    return ModelStore(folder).load(version)


@public_errors()
def save(model: Model, folder: str | os.PathLike[str], *, promote: bool = True) -> Model:
    """Add the guest's share of a version to the model's directory.

    A version that is there already is not stored twice. If the directory has the checkpoint of the
    job that trained this version, that is deleted.

    Parameters
    ----------
    model : Model
        The version, as `Guest.fit` returned it.
    folder : str or path
        The model's directory. It is made if need be. It holds the versions of one model only.
    promote : bool, default True
        Make this the current version, which `load` and the commands use unless told otherwise. A
        directory's first version is current either way. If the job was resumed or had
        `promote_if_better`, and its parent is no longer current, the version is stored with a
        warning and is not made current. A second call then makes it so. A version that
        `promote_if_better` has rejected is stored with a warning, and no call makes it current.

    Returns
    -------
    Model
        The version, with the number that it has in the directory.

    Raises
    ------
    InvalidArgument
        If `model` is not a model, or `folder` is not a directory.
    DataError
        If the directory holds another model, or another job is writing it.
    MachineError
        If the directory cannot be written. The versions that it had are still whole.

    Examples
    --------
    >>> import tempfile
    >>> import pandas as pd
    >>> from hetero_boost import Guest, Params
    >>> from hetero_pipelines import load, save
    >>> X = pd.DataFrame({"age": range(40)})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     first = save(Guest().fit(X, X.age > 25, Params(rounds=2)), folder)
    ...     trial = save(Guest().fit(X, X.age > 25, warm_start=first), folder, promote=False)
    ...     trial.version, load(folder).version
    (2, 1)
    """
    if not isinstance(model, Model):
        raise InvalidArgument("model: should be a Model, as `Guest.fit` returns it")
    store = ModelStore(folder)
    verdict = model.provenance.promotion
    is_rejected = promote and model.provenance.is_rejected
    promote = promote and not is_rejected
    with store.writing():
        # A verdict says nothing of a version that has become current in the parent's place.
        needs_parent = store.was_resumed(model) or (verdict is not None and not store.has(model))
        is_overtaken = promote and needs_parent and store.is_overtaken(model)
        stored = store.add(model, promote=promote and not is_overtaken)
        store.discard_checkpoint_of(stored)
    if verdict is not None and is_rejected:
        warnings.warn(store.why_rejected(stored.version, verdict.reason), stacklevel=3)
    if is_overtaken:
        text = f"{store.why_not_current(stored.version)}, or call save() again"
        warnings.warn(text, stacklevel=3)  # the caller's line, past the decorator
    return stored
