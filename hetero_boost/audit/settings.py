"""The settings of an audit. The auditor reads them; no party to a real job does."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from hetero_boost.params import MAX_NOISE
from hetero_boost.settings import Settings, as_list

_NoiseLevel = Annotated[float, Field(gt=0, le=MAX_NOISE)]


class Defences(Settings):
    """The limits of a host's policy that an audit tries one at a time, and what a guest knows."""

    max_nodes_per_row: float = Field(0.1, gt=0, description="The cap on nodes to try.")
    noise: Annotated[tuple[_NoiseLevel, ...], BeforeValidator(as_list)] = Field(
        (4e7,), description="A noise to try, in slot units."
    )
    max_scored_rows: int | None = Field(
        None, ge=0, description="The cap on scored rows to try. By default half of those held out."
    )
    max_scorings_per_id: int = Field(
        12, ge=1, le=256, description="The cap on each id's sealed scores to try."
    )
    known_ids: int = Field(
        1000,
        ge=1,
        description="For the attack on sealed scores, the ids whose host values the guest knows. "
        "At most half of the training rows are used.",
    )
