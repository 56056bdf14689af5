"""The settings of the guest's updater, apart from the training settings."""

from pydantic import Field

from hetero_boost.settings import Settings

# The defaults, for a model directory that remembers no others.
ROWS_PER_UPDATE = 1000
ROUNDS = 5
SEALED_ROUNDS = 10  # the fewest that a host lets a sealed version add, unless it sets another limit


class UpdateSettings(Settings):
    """When an update is due."""

    rows_per_update: int | None = Field(
        None,
        ge=1,
        description=f"Rows in a batch. By default as last given, or {ROWS_PER_UPDATE}. "
        f"Here `rounds` too is as last given, or {ROUNDS}; for a sealed model, {SEALED_ROUNDS}.",
    )
