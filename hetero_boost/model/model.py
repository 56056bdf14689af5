"""The guest's share of one version of a model: the trees, and the guest's own splits.

An attempt is one try at a job; a job that is retried or resumed has several. A fingerprint is a
keyed hash of a host's table, which shows whether the table has changed.
"""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, computed_field, field_serializer, model_validator

from hetero_boost.arrays import Floats
from hetero_boost.data.labels import Label
from hetero_boost.drift.profile import Profile
from hetero_boost.metrics import Bands
from hetero_boost.model.description import describe_version, importance_table, learning_curves_table
from hetero_boost.model.split_counts import importance_by_splits
from hetero_boost.model.summary import (
    HostColumnRecord,
    Provenance,
    TrainingSummary,
    join_summary,
    split_summary,
)
from hetero_boost.params import MAX_CLASS_WEIGHT, Params
from hetero_boost.protocols import SEALED
from hetero_boost.records import PARTY_NAME, Count, ExtendedRecord, RandomId, Record
from hetero_boost.sealed_trees import GUEST_SPLIT, HOST_SPLIT, SealedRound, count_splits
from hetero_boost.share import Share, Split, stored_format
from hetero_boost.tree.flat import GUEST_PARTY, Tree
from hetero_boost.wire.column_numbers import ColumnNumbers

ModelFormat = Literal[1, 2, 3, 4]

# Settings that the first format lacks. Each is stored only when it differs from its default.
_SETTINGS_OF_FORMAT_3 = ("offset", "match_by", "validate_from")
_SETTINGS_OF_FORMAT_4 = ("points", "reason_text")
_LATER_SETTINGS = ("protocol", *_SETTINGS_OF_FORMAT_3, *_SETTINGS_OF_FORMAT_4)


class HostRecord(Record):
    """What the guest records about one host of a model.

    Attributes:
        version_id: The last version that this host took part in. It names the host's share.
        fingerprint: Of the table that the host trained on then.
    """

    name: Annotated[str, Field(pattern=PARTY_NAME)]
    version_id: RandomId
    fingerprint: str


class Model(ExtendedRecord):
    """The guest's share of one version of a model. It is immutable.

    `Guest.fit` makes one, and `hetero_pipelines.save` and `load` store it. It holds the trees and
    the guest's own thresholds. Each host keeps its thresholds, so the model predicts only together
    with its hosts, through `Guest.predict`.

    The attributes below are public. Every other attribute and method is internal.

    Attributes
    ----------
    model_id : str
        The id that all versions of this model have in common.
    version : int
        This version's number, counted from 1.
    rounds : int
        The number of boosting rounds, those of earlier versions included.
    params : Params
        The settings that it was trained with.
    classes : list
        The labels as they were written, in the order of the probability columns. Of two, the
        positive one is last. For amounts the list is empty.
    summary : dict
        The record of the job that trained it, as `hetero-boost train --json` prints it.
    importance : DataFrame
        A row for each column that has a split, with the most important first. It has the `party`,
        any `name` that a host has published, the total `gain` and the number of `splits`.
    learning_curves : DataFrame
        A row for each round that the version's job trained, kept or not, and a column for each
        metric of each table, such as `train_logloss` and `validation_auc`.

    Examples
    --------
    >>> import pandas as pd
    >>> from hetero_boost import Guest, Params
    >>> X = pd.DataFrame({"age": range(40)})
    >>> model = Guest().fit(X, X.age > 25, Params(rounds=5))
    >>> model.version, model.rounds, model.classes
    (1, 5, [False, True])
    >>> model.importance.index[0]
    'age'
    """

    later_fields = ("score_unit", "own", "host_columns", "profile")

    format: ModelFormat = 1  # see `model_format`
    model_id: RandomId
    version_id: RandomId
    version: Count
    parent_id: RandomId | None  # the `version_id` of the version that this builds on or replaces
    params: Params
    custom_gradients: bool
    id_columns: list[str]
    label_column: str | None
    weight_column: str | None
    reading: dict[str, str | list[str]] = Field(default_factory=dict)  # how files were read
    classes: list[Label]
    class_weights: list[float]
    start_scores: Annotated[list[float], Field(min_length=1)]  # one for each tree of a round
    hosts: list[HostRecord]  # party 1, party 2, ...
    share: Share
    # Round by round, and in a round class by class. A sealed model has its halves in `share`.
    trees: list[Tree]
    score_unit: Annotated[float, Field(gt=0)] | None = None  # of a sealed model's leaves
    origins: list[RandomId]  # for each round, the version that trained it
    bands: list[Bands]  # for each raw score, its deciles; a sealed model may have none
    training: TrainingSummary | None = Field(exclude=True)  # None until the job has ended
    provenance: Provenance = Field(exclude=True)
    host_columns: dict[str, HostColumnRecord] = Field({}, exclude=True)  # a checkpoint has it too
    own: "Model | None" = None  # of the guest's columns alone, for people whom a host lacks
    profile: Profile | None = Field(None, exclude=True)  # of the guest's columns in training

    @property
    def rounds(self) -> int:
        """The number of boosting rounds, those of earlier versions included."""
        return len(self.origins)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def summary(self) -> dict[str, Any]:
        """The record of the job that trained this version, as a new dictionary each time."""
        return join_summary(self.training, self.provenance, self.host_columns)

    @property
    def importance(self) -> pd.DataFrame:
        """The feature importance of each column that has a split."""
        return importance_table(self._summary_to_show())

    @property
    def learning_curves(self) -> pd.DataFrame:
        """The metrics after each round of the job that trained this version."""
        return learning_curves_table(self.summary)

    @property
    def is_sealed(self) -> bool:
        """Whether the leaves exist only as secret shares, of which the host has one."""
        return self.share.sealed is not None

    @property
    def booster_dim(self) -> int:
        """The number of trees in a round: one, or for multiclass one for each class."""
        return len(self.start_scores)

    @property
    def suffixes(self) -> list[str]:
        """For each tree of a round, the end of the names of its columns in a table of scores."""
        if self.booster_dim == 1:
            return [""]
        return [f"_{label}" for label in self.classes]

    def __repr__(self) -> str:
        hosts = [host.name for host in self.hosts]
        return (
            f"<Model {self.model_id} version {self.version}: {self.rounds} rounds, hosts {hosts}>"
        )

    def __str__(self) -> str:
        if self.training is None:
            return repr(self)
        hosts = [host.name for host in self.hosts]
        return describe_version(self._summary_to_show(), hosts, self.classes)

    def _summary_to_show(self) -> dict[str, Any]:
        """Return the summary with its importance, which a stored sealed version may lack."""
        summary = self.summary
        if self.is_sealed:
            entries = importance_by_splits(self)
            summary["importance"] = [entry.model_dump(exclude_unset=True) for entry in entries]
        return summary

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """Show the summary where IPython would show the `repr`."""
        printer.text(str(self))

    def starting_scores(self, rows: int, offsets: Floats | None) -> Floats:
        """Return the raw scores, [row, class], that so many rows have before the first tree.

        Training and all scoring start from these. A model with an offset needs the rows' offsets.
        """
        has_offset = self.params.offset is not None
        assert has_offset == (offsets is not None), "the rows were read for another model"
        scores = np.tile(self.start_scores, (rows, 1))
        return scores if offsets is None else scores + offsets[:, None]

    def trees_of(self, start_round: int, rounds: int) -> list[Tree]:
        """Return the trees of the rounds from `start_round` up to, but not including, `rounds`."""
        return self.trees[start_round * self.booster_dim : rounds * self.booster_dim]

    def splits_by_party(self, start_round: int) -> Counter[int]:
        """Count each party's splits in the rounds from `start_round` on."""
        trees = self.trees_of(start_round, self.rounds)
        counts = Counter(party for tree in trees for party, *_ in tree.splits())
        for party, mark in enumerate((GUEST_SPLIT, HOST_SPLIT)):
            counts[party] += count_splits(self.share.sealed_rounds[start_round:], mark)
        return counts

    def owners(self, rounds: int) -> list[HostRecord]:
        """Return the hosts that own a split in the first rounds. Prediction needs only those."""
        if self.is_sealed:  # its host has a half of every leaf
            return self.hosts
        parties = {party for tree in self.trees_of(0, rounds) for party, *_ in tree.splits()}
        return [host for party, host in enumerate(self.hosts, 1) if party in parties]

    def column_numbers(self, host: str) -> ColumnNumbers:
        """Return the numbers of a host's columns, the N of HOST.N."""
        record = self.host_columns.get(host)
        return record.known_numbers if record else ColumnNumbers()

    def host_choices(self, setting: str) -> dict[str, tuple[str, int | None]]:
        """Return the host and the number of each host's column in `ignore` or `monotone`."""
        return {
            spelling: (host, number)
            for host, record in self.host_columns.items()
            for spelling, number in getattr(record, setting).items()
        }

    def digest(self, rounds: int) -> str:
        """Hash all that the first rounds' scores depend on.

        The guest cannot see the hosts' splits, so the rounds' origins stand for them.
        """
        digest = hashlib.sha256(repr((self.start_scores, self.origins[:rounds])).encode())
        for tree in self.trees_of(0, rounds):
            digest.update(tree.model_dump_json().encode())
        for split in self.share.first_rounds(rounds).splits:
            digest.update(split.model_dump_json().encode())
        if self.is_sealed:
            digest.update(repr(self.score_unit).encode())
            for round in self.share.sealed_rounds[:rounds]:
                digest.update(round.model_dump_json().encode())
        return digest.hexdigest()

    def append_round(
        self, trees: Sequence[Tree], splits: Sequence[Split], sealed: SealedRound | None = None
    ) -> None:
        """Add a round and the guest's new splits in place, to a copy from `with_own_lists`.

        A new model for each round would make a job's cost grow with the square of its rounds.
        """
        self.trees.extend(trees)
        self.origins.append(self.version_id)
        self.share.append_round(splits, sealed)

    # Each method below returns a changed copy. They skip validation, which walks every tree.

    def with_own_lists(self) -> Self:
        """Return a copy that `append_round` may change, since no other model has its lists."""
        share = self.share.with_own_lists()
        changes = {"trees": list(self.trees), "origins": list(self.origins), "share": share}
        return self.model_copy(update=changes)

    def first_rounds(self, rounds: int, bands: list[Bands]) -> Self:
        """Return the model cut back to so many rounds, whose training scores had these `bands`."""
        changes = {
            "trees": self.trees_of(0, rounds),
            "origins": self.origins[:rounds],
            "share": self.share.first_rounds(rounds),
            "bands": bands,
        }
        return self.model_copy(update=changes)

    def for_attempt(self, version_id: str, fingerprints: Mapping[str, str]) -> Self:
        """Return the model as a new attempt trains it, with the hosts that have joined that."""
        hosts = record_hosts(self.hosts, version_id, fingerprints)
        return self.model_copy(update={"version_id": version_id, "hosts": hosts})

    def with_host_columns(self, host_columns: dict[str, HostColumnRecord]) -> Self:
        """Return the model with the numbers that its hosts have given their columns."""
        return self.model_copy(update={"host_columns": host_columns})

    def with_summary(self, training: TrainingSummary) -> Self:
        """Return the model with the summary of the job that has just trained it."""
        return self.model_copy(update={"training": training})

    def with_own(self, own: "Model | None") -> Self:
        """Return the model with this model of the guest's columns alone."""
        changes = {"own": own, "format": model_format(self.params, self.share, own)}
        return self.model_copy(update=changes)

    def with_profile(self, profile: Profile) -> Self:
        """Return the model with the profile of the guest's columns in its training rows."""
        return self.model_copy(update={"profile": profile})

    def with_lineage(self, **facts: Any) -> Self:
        """Return a finished version with more facts in its summary's `lineage`."""
        assert self.training is not None and self.training.lineage is not None
        lineage = self.training.lineage | facts
        return self.with_summary(self.training.model_copy(update={"lineage": lineage}))

    def with_provenance(self, provenance: Provenance) -> Self:
        """Return the model with a record of what asked for it."""
        return self.model_copy(update={"provenance": provenance})

    def with_number(self, version: int, parent: int | None) -> Self:
        """Return the model with the number that a model directory gives it.

        `parent` is the number that its parent has there, if the directory holds that.
        """
        training = self.training
        if training is not None:
            numbers = {"version": version}
            if parent is not None:
                numbers["parent"] = parent
            training = training.model_copy(update=numbers)
        return self.model_copy(update={"version": version, "training": training})

    # Format 1, in JSON and in pickles, has one dictionary `summary` in place of its records.

    @model_validator(mode="before")
    @classmethod
    def _read_format_1(cls, stored: Any) -> Any:
        if not isinstance(stored, dict) or not isinstance(stored.get("summary"), dict):
            return stored
        fields = dict(stored)
        summary = dict(fields.pop("summary"))
        profile = summary.pop("profile", None)
        return fields | split_summary(summary) | {"profile": profile}

    @field_serializer("summary")
    def _write_summary(self, summary: dict[str, Any]) -> dict[str, Any]:
        """Store the profile in the summary, where an earlier release passes over it."""
        if self.profile is None:
            return summary
        return summary | {"profile": self.profile.model_dump()}

    @field_serializer("params")
    def _write_params(self, params: Params) -> dict[str, Any]:
        """Store every setting of format 1, and those of later formats that are in use."""
        unused = {name for name in _LATER_SETTINGS if _is_default(params, name)}
        return params.model_dump(exclude=unused)

    def __setstate__(self, state: dict[Any, Any]) -> None:
        """Restore a pickled model, whose summary may be one dictionary."""
        fields = state["__dict__"]
        if "summary" in fields:
            state = type(self).model_validate(fields).__getstate__()
        super().__setstate__(state)

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        """Refuse a stored model whose parts do not fit together."""
        if not self._classes_suit_objective() or not self._lengths_agree():
            raise ValueError("its objective, classes and trees disagree")
        if not self._is_sealed_throughout_or_not_at_all():
            raise ValueError("its protocol, format and rounds disagree")
        if self.own is not None and not self._can_stand_in(self.own):
            raise ValueError("its model of the guest's columns alone does not belong to it")
        if not all(0 <= weight <= MAX_CLASS_WEIGHT for weight in self.class_weights):
            raise ValueError("a class weight is out of range")
        if self.profile is not None and not self.profile.describes(self.share.columns):
            raise ValueError("its profile is of other columns")
        for tree in self.trees:
            for party, column, split_id, _ in tree.splits():
                if not self._has_split(party, column, split_id):
                    raise ValueError("a tree names an unknown party or split")
        return self

    def _can_stand_in(self, own: "Model") -> bool:
        """Say whether a model with no hosts reads the same columns, and scores the same thing."""

        def reads_and_gives(model: Model) -> tuple[object, ...]:
            columns = [(column.name, column.kind, column.retired) for column in model.share.columns]
            return columns, model.params.offset, model.params.objective, model.classes

        return not own.hosts and reads_and_gives(own) == reads_and_gives(self)

    def _classes_suit_objective(self) -> bool:
        classes = len(self.classes)
        match self.params.objective:
            case None:
                return False
            case "binary":
                return classes == 2 and self.booster_dim == 1
            case "multiclass":
                return classes >= 2 and self.booster_dim == classes
            case _:
                return classes < 2 and self.booster_dim == 1

    def _lengths_agree(self) -> bool:
        """Say whether the lists have the lengths that the classes and the rounds call for."""
        clear_rounds = 0 if self.is_sealed else self.rounds
        return (
            len(self.class_weights) == len(self.classes)
            and (len(self.bands) == self.booster_dim or (self.is_sealed and not self.bands))
            and all(len(band.shares) == len(band.edges) + 1 for band in self.bands)
            and len(self.trees) == clear_rounds * self.booster_dim
        )

    def _is_sealed_throughout_or_not_at_all(self) -> bool:
        signs = {self.is_sealed, self.params.protocol == SEALED, self.score_unit is not None}
        if len(signs) > 1 or self.format != model_format(self.params, self.share, self.own):
            return False
        rounds = self.share.sealed
        return rounds is None or (
            len(self.hosts) == 1
            and len(rounds) == self.rounds
            and all(len(round.trees) == self.booster_dim for round in rounds)
            and count_splits(rounds, GUEST_SPLIT) == len(self.share.splits)
        )

    def _has_split(self, party: int, column: int, split_id: int) -> bool:
        """Say whether a node's split exists. Of a host's, the guest can check only the host."""
        if party != GUEST_PARTY:
            return party <= len(self.hosts)
        splits = self.share.splits
        return split_id < len(splits) and splits[split_id].column == column


def model_format(params: Params, share: Share, own: Model | None = None) -> ModelFormat:
    """Return the format of a file that holds a model with these parts: the earliest that can."""
    if not all(_is_default(params, name) for name in _SETTINGS_OF_FORMAT_4):
        return 4
    uses_format_3 = not all(_is_default(params, name) for name in _SETTINGS_OF_FORMAT_3)
    if uses_format_3 or own is not None:
        return 3
    return stored_format(share)


def _is_default(params: Params, name: str) -> bool:
    return bool(getattr(params, name) == Params.model_fields[name].default)


def record_hosts(
    earlier: Sequence[HostRecord], version_id: str, fingerprints: Mapping[str, str]
) -> list[HostRecord]:
    """List a model's hosts, now that those in `fingerprints` take part in a new version.

    Trees name a host by its place in this list. So an earlier host keeps its place, even while it
    takes no part.
    """
    records = {host.name: host for host in earlier}
    for name, fingerprint in fingerprints.items():
        records[name] = HostRecord(name=name, version_id=version_id, fingerprint=fingerprint)
    return list(records.values())
