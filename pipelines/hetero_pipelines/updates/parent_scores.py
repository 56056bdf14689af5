"""The guest scores the validation rows with a sealed model, before an update adds rounds to it.

Any other training job measures its parent by itself. A sealed one opens only the scores of the
version that it makes, so the parent's take a prediction job of their own.
"""

import numpy as np
import pandas as pd

from hetero_boost.data.labelled import read_labelled
from hetero_boost.evaluation.targets import LabelCoding, Targets
from hetero_boost.guest.guest import Guest, on_validation_datasets
from hetero_boost.guest.plan import Validation, check_validation
from hetero_boost.metrics import Metrics
from hetero_boost.model import Model
from hetero_transfer.errors import PeerError


class ParentScores:
    """The raw scores of the validation rows under the version that an update starts from."""

    def __init__(self, guest: Guest, parent: Model, validation: Validation) -> None:
        """Score the rows together with the host, unless the guest's cache has them."""
        check_validation(validation)
        X = validation[0]
        assert isinstance(X, pd.DataFrame)  # only `train` leaves a table on the disk
        share = parent.share
        self._host = parent.hosts[0].name
        self._labelled = read_labelled(share.columns, *validation, splits=share.splits)
        try:
            frame = on_validation_datasets(guest).predict(parent, X, raw=True)
        except PeerError as error:
            error.add_note("To judge an update of a sealed model, the guest has to predict first.")
            raise
        self._rows = np.flatnonzero(frame["matched"])
        columns = [f"raw_score{suffix}" for suffix in parent.suffixes]
        self._scores = frame[columns].to_numpy(np.float64)[self._rows]
        if np.isnan(self._scores).any():
            raise PeerError(
                self._host,
                f"withheld validation scores of version {parent.version}, so no update can be "
                "compared with it; give other `validation` rows",
            )

    def metrics_beside(self, trained: Model) -> Metrics:
        """Return the parent's metrics, with the rows and class weights that `trained` was given."""
        assert trained.training is not None  # its job has ended
        assessment = trained.training.assessment
        if assessment is None or assessment["rows"] != len(self._rows):
            raise PeerError(
                self._host,
                "did not score the same validation rows for both versions, so they cannot be "
                "compared. Some ids may be past its max_scorings_per_id; give other `validation` "
                "rows",
            )
        return Targets(LabelCoding.of(trained), self._labelled, self._rows).metrics(self._scores)
