"""A party's share of a model: its own columns, and the splits that were made on them.

The guest and each host keep one, and none sees another's. The guest's trees refer to a split only
by its owner and its id.

Pickled models name the classes of this module, so they must stay importable from here.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from hetero_boost.data.kinds import Kind
from hetero_boost.records import Count, ExtendedRecord, RandomId, Record
from hetero_boost.sealed_trees import HOST_SPLIT, SealedRound, count_splits

_FLOAT32_LIMIT = 3.4028235e38


class Column(Record):
    """One column of a party's table, as the model knows it.

    Attributes:
        name: Its name in the party's table.
        kind: Whether its cells are read as numbers, dates or categories.
        monotone: 1 if scores may only rise with it, -1 if they may only fall, and 0 if either.
        retired: A refit has dropped it. It keeps its place, so that the others keep their numbers.
        categories: Those that training has seen. None for other kinds, or if there are very many.
    """

    name: str
    kind: Kind
    monotone: Literal[-1, 0, 1] = 0
    retired: bool = False
    categories: tuple[str, ...] | None = None


class Split(Record):
    """The rule that sends a row left or right at one node.

    Attributes:
        round: The boosting round that made it, counted from 0.
        column: The column's place in the share.
        missing_left: Whether a missing value goes left.
        threshold: A number goes left when it is under this. With None, every number goes left.
        categories: These go to the side that missing values do not. All others follow missing.
    """

    round: Count
    column: Count
    missing_left: bool
    threshold: Annotated[float, Field(gt=-_FLOAT32_LIMIT, lt=_FLOAT32_LIMIT)] | None = None
    categories: tuple[str, ...] = ()


class Share(ExtendedRecord):
    """One party's columns and splits. Splits are in order of round; a split's id is its place.

    Attributes:
        sealed: This party's half of each round of a sealed model. None under another protocol.
        version_ends: At the host of a sealed model, how many rounds each finished version had.
    """

    later_fields = ("sealed", "version_ends")

    columns: list[Column]
    splits: list[Split]
    sealed: list[SealedRound] | None = None
    version_ends: tuple[Count, ...] = ()

    @property
    def sealed_rounds(self) -> list[SealedRound]:
        """The sealed rounds. A model of another protocol has none."""
        return self.sealed or []

    @model_validator(mode="after")
    def _splits_name_columns(self) -> Self:
        if any(split.column >= len(self.columns) for split in self.splits):
            raise ValueError("a split names no column")
        return self

    def first_rounds(self, rounds: int) -> "Share":
        """Return the share as it was after so many rounds. Its splits keep their ids."""
        splits = [split for split in self.splits if split.round < rounds]
        changes = {
            "splits": splits,
            "sealed": None if self.sealed is None else self.sealed[:rounds],
            "version_ends": tuple(end for end in self.version_ends if end <= rounds),
        }
        return self.model_copy(update=changes)

    def with_columns(self, columns: list[Column]) -> "Share":
        """Return the same splits and rounds, with the columns as a new job has read them."""
        return Share(
            columns=columns, splits=self.splits, sealed=self.sealed, version_ends=self.version_ends
        )

    def with_own_lists(self) -> "Share":
        """Return a copy that `append_round` may change, since no other share has its lists."""
        sealed = None if self.sealed is None else list(self.sealed)
        return self.model_copy(update={"splits": list(self.splits), "sealed": sealed})

    def append_round(self, splits: Sequence[Split], sealed: SealedRound | None) -> None:
        """Add a round's splits in place, and in a sealed model this party's half of the round."""
        if (sealed is None) != (self.sealed is None):
            raise ValueError("a model is sealed from its first round to its last")
        self.splits.extend(splits)
        if self.sealed is not None and sealed is not None:
            self.sealed.append(sealed)

    def split_counts(self) -> dict[str, int]:
        """Count the splits on each column that is in use, by the column's name."""
        counts = Counter(split.column for split in self.splits)
        return {
            column.name: counts[place]
            for place, column in enumerate(self.columns)
            if not column.retired
        }


class HostShare(Record):
    """What a host stores for one version of a model, or for one checkpoint.

    Attributes:
        format: 2 for a sealed model, and else 1.
        rounds: How many rounds the model has, those of its parent included.
        id_columns: The host's own id columns in training.
        split_counts: The number of splits on each column, for the host's owner to read.
        matched: For each table of the job, a digest of the snapshot and of its matched rows.
        paid_rounds: In a checkpoint, the rounds that have been counted towards the policy's caps.
            The first release counted one round ahead.
    """

    format: Literal[1, 2] = 1
    model_id: RandomId
    version_id: RandomId
    rounds: Count
    id_columns: list[str]
    share: Share
    split_counts: dict[str, int]
    matched: tuple[str, ...] = ()
    paid_rounds: Count = 0

    @model_validator(mode="after")
    def _has_all_sealed_rounds(self) -> Self:
        share = self.share
        if self.format != stored_format(share):
            raise ValueError("its format and its protocol disagree")
        if share.sealed is not None:
            splits = count_splits(share.sealed, HOST_SPLIT)
            if (len(share.sealed), splits) != (self.rounds, len(share.splits)):
                raise ValueError("its sealed rounds and its splits disagree")
        return self

    def with_steps(self, steps: Sequence["CheckpointStep"]) -> "HostShare":
        """Return a checkpoint as it stands after these later steps of the same attempt."""
        if not steps:
            return self
        fields = dict(self.share)
        fields["splits"] = [*self.share.splits, *(split for step in steps for split in step.splits)]
        if self.share.sealed is not None:
            added = [step.sealed for step in steps if step.sealed is not None]
            fields["sealed"] = [*self.share.sealed, *added]
        share = Share(**fields)
        changes = {
            "rounds": steps[-1].rounds,
            "paid_rounds": steps[-1].paid_rounds,
            "share": share,
            "split_counts": share.split_counts(),
        }
        return HostShare(**dict(self) | changes)


def stored_format(share: Share) -> Literal[1, 2]:
    """Return the format of a file that holds this share: the earliest one that can."""
    return 1 if share.sealed is None else 2


class CheckpointStep(ExtendedRecord):
    """What a host adds to its checkpoint between two rounds.

    Attributes:
        rounds: How many rounds the checkpoint has now.
        paid_rounds: As in `HostShare`.
        splits: Those that the host has won since the step before.
        sealed: In a sealed model, the host's half of the round since then.
    """

    later_fields = ("sealed",)

    rounds: Count
    paid_rounds: Count
    splits: list[Split]
    sealed: SealedRound | None = None
