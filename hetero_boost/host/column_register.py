"""A host's register of column numbers: which of its columns each N of HOST.N stands for.

A host keeps one for each guest and dataset, so no guest learns of columns that only another saw. A
model has one of its own, which starts as its dataset's. A register only grows, so a number is never
given to a second column.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from hetero_boost.data.columns import loose_name
from hetero_boost.records import Record
from hetero_boost.share import Column


class ColumnRegister(Record):
    """The name of the column that has each number.

    Attributes:
        names: By number. None stands for a number that was given, to a column whose name is lost.
    """

    format: Literal[1] = 1
    names: tuple[str | None, ...] = ()

    def find(self, names: Sequence[str]) -> dict[str, int]:
        """Return the number of each of a table's columns that has one.

        Letter case and outer spaces count only where they tell two columns apart.
        """
        exact = {name: number for number, name in enumerate(self.names) if name is not None}
        numbers = {name: exact.pop(name) for name in names if name in exact}

        spare_numbers = defaultdict(list)
        for name, number in exact.items():
            spare_numbers[loose_name(name)].append(number)
        unnumbered = defaultdict(list)
        for name in names:
            if name not in numbers:
                unnumbered[loose_name(name)].append(name)
        for loose, spellings in unnumbered.items():
            if len(spellings) == len(spare_numbers[loose]) == 1:
                numbers[spellings[0]] = spare_numbers[loose][0]
        return numbers

    def with_columns(self, names: Sequence[str]) -> "ColumnRegister":
        """Return the register with a table's columns, as they are spelt now. New ones go last."""
        numbers = self.find(names)
        entries = list(self.names)
        for name in names:
            if name in numbers:
                entries[numbers[name]] = name
            else:
                entries.append(name)
        return ColumnRegister(names=tuple(entries))

    def disagreements(self, other: "ColumnRegister") -> list[int]:
        """Return those of our names' numbers that `other` lacks, or gives to another column."""
        known = {name: number for number, name in enumerate(self.names) if name is not None}
        found = other.find(list(known))
        return [number for name, number in known.items() if found.get(name) != number]

    def extends(self, earlier: "ColumnRegister") -> bool:
        """Say whether this register has all of an earlier one's numbers, for the same columns."""
        if len(self.names) < len(earlier.names) or earlier.disagreements(self):
            return False
        return all(
            ours is None
            for ours, theirs in zip(self.names, earlier.names, strict=False)
            if theirs is None
        )


@dataclass(frozen=True)
class ModelNumbering:
    """The numbers of the model that a job trains.

    Attributes:
        offered: The names of the table's columns that the host does not ignore.
        disputed: Numbers that the dataset's register gives to other columns than the model's does.
        lost: Numbers that the guest may have had, for columns that the host can no longer name.
        is_first: The dataset had no register until this job, and the model had no numbers.
    """

    register: ColumnRegister
    offered: Sequence[str]
    disputed: Sequence[int]
    lost: Sequence[int]
    is_first: bool

    def numbers_of(self, columns: Sequence[Column]) -> list[int]:
        """Return the number of the column at each place of a share."""
        numbers = self.register.find([column.name for column in columns if not column.retired])
        for column in columns:
            if column.retired:  # it may be a live column's earlier spelling, with the same number
                numbers |= self.register.find([column.name])
        # Only a name that two others resemble is not found, and then it has no split.
        return [numbers.get(column.name, place) for place, column in enumerate(columns)]


class ModelRegisterStore(Protocol):
    """Where a host keeps the registers of one guest's models."""

    def column_register(self, model_id: str) -> ColumnRegister | None:
        """Return a model's register, or None if it has none."""

    def keep_column_register(self, model_id: str, register: ColumnRegister) -> None:
        """Keep a model's register, in place of any earlier one."""


RegisterChange = Callable[[ColumnRegister], ColumnRegister]


class DatasetRegisters(Protocol):
    """Where a host keeps the registers of one guest's datasets."""

    def update(self, dataset: str, change: RegisterChange) -> ColumnRegister:
        """Replace a register with what `change` makes of it, and return that.

        A dataset's first register is empty. No other job's update comes in between.
        """


class RegistersInMemory:
    """`DatasetRegisters` that last as long as this object."""

    def __init__(self) -> None:
        self._registers: dict[str, ColumnRegister] = defaultdict(ColumnRegister)
        self._lock = threading.Lock()

    def update(self, dataset: str, change: RegisterChange) -> ColumnRegister:
        with self._lock:
            self._registers[dataset] = change(self._registers[dataset])
            return self._registers[dataset]
