"""What the guest keeps of a finished fit, so that a job that broke need not repeat it."""

from typing import Literal, Protocol, runtime_checkable

from pydantic import Field

from hetero_boost.metrics import Metrics
from hetero_boost.records import Record


class FitFigures(Record):
    """How one fit did on its held-out fold.

    Attributes:
        key: A digest of all that the figures depend on: every party's data, the folds, which of
            them was held out, and the settings.
        rounds: How many the fit kept.
        guest_alone: The metrics of the guest's columns alone. None if there is no host, or if the
            guest's rows give no model to compare with.
    """

    format: Literal[1] = 1
    key: str = Field(pattern="^[0-9a-f]{64}$")
    rounds: int = Field(ge=0)
    metrics: Metrics
    guest_alone: Metrics | None


@runtime_checkable
class FigureStore(Protocol):
    """A place for the figures of finished fits."""

    def load(self, key: str) -> FitFigures | None:
        """Return the figures with this key, or None if there are none."""

    def save(self, figures: FitFigures, /) -> None:
        """Keep these figures."""


class RememberedFigures:
    """A `FigureStore` that keeps all figures for the job's next attempt, and passes them on."""

    def __init__(self, lasting: FigureStore | None) -> None:
        self._lasting = lasting
        self._by_key: dict[str, FitFigures] = {}
        self.from_earlier_jobs: set[str] = set()  # the keys that `lasting` had

    def load(self, key: str) -> FitFigures | None:
        if key not in self._by_key and self._lasting is not None:
            found = self._lasting.load(key)
            if found is not None:
                self._by_key[key] = found
                self.from_earlier_jobs.add(key)
        return self._by_key.get(key)

    def save(self, figures: FitFigures, /) -> None:
        if self._lasting is not None:
            self._lasting.save(figures)
        self._by_key[figures.key] = figures
