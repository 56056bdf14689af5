"""The numbers by which a guest knows a host's columns: the N of HOST.N.

A number is only a label. Shares, trees and all of training know a column by its *place* among the
model's columns, which is as the table has it. So no model depends on what a register holds, and
on a dataset's first job the numbers and the places are the same.
"""

from hetero_boost.data.columns import choose_columns, find_columns
from hetero_boost.data.lazy_frame import Frame
from hetero_boost.host.accepted import AcceptedJob
from hetero_boost.host.column_register import ColumnRegister, ModelNumbering
from hetero_boost.params import ColumnRules
from hetero_boost.share import Column, HostShare
from hetero_boost.wire.requests import TrainRequest


def numbered_columns(
    job: AcceptedJob, dataset: str, frame: Frame, rules: ColumnRules
) -> list[Column]:
    """Return a dataset's columns, each at the place that is its number for this job's guest.

    A number whose column the host has dropped, or now ignores, holds a retired column.
    """
    columns = {column.name: column for column in choose_columns(frame, rules)}
    register = job.resources.column_registers.update(
        dataset, lambda register: register.with_columns(list(columns))
    )
    nameless = Column(name="", kind="number", retired=True)
    return [columns.get(name, nameless) if name else nameless for name in register.names]


def number_model(
    job: AcceptedJob,
    request: TrainRequest,
    base: HostShare | None,
    frame: Frame,
    rules: ColumnRules,
) -> ModelNumbering:
    """Give a number to each of a table's columns, in its dataset's register and in the model's.

    A model keeps the numbers that it has. As far as the two registers agree, each takes on what
    the other has. They disagree if the model is from another dataset, or is older than registers.
    """
    ignored = find_columns(frame.columns, rules.ignore, "to ignore")
    offered = [str(name) for place, name in enumerate(frame.columns) if place not in ignored]
    earlier = _earlier_register(job, request, base)
    of_model = earlier or ColumnRegister()
    is_first = False

    def add_columns(register: ColumnRegister) -> ColumnRegister:
        nonlocal is_first
        is_first = not register.names and not of_model.names
        if of_model.extends(register):
            register = of_model
        return register.with_columns(offered)

    of_dataset = job.resources.column_registers.update(request.dataset, add_columns)
    of_model = of_dataset if of_dataset.extends(of_model) else of_model.with_columns(offered)
    disputed = [
        number for number in of_model.disagreements(of_dataset) if number < len(of_dataset.names)
    ]
    lost = [number for number, name in enumerate(of_model.names) if name is None]
    if earlier is None:
        lost = list(range(len(of_model.names)))
    return ModelNumbering(of_model, offered, disputed, lost, is_first)


def _earlier_register(
    job: AcceptedJob, request: TrainRequest, base: HostShare | None
) -> ColumnRegister | None:
    """Return the model's register before this job. It is empty for a new model, and None if lost.

    The share and the guest's numbers for its places give most of a register. The stored one adds
    the names of columns that are not in the share, such as those that the guest has ignored.
    """
    known = request.column_numbers
    assert known is not None, "a released guest's job is not numbered"
    stored = job.resources.shares.column_register(request.model_id)
    if base is None:
        if stored is not None and len(stored.names) >= known.count:
            return stored
        had_numbers = known.count > 0 or request.base_version_id is not None
        return None if had_numbers else ColumnRegister()

    columns = list(enumerate(base.share.columns))
    names: dict[int, str] = {}
    for place, column in sorted(columns, key=lambda entry: entry[1].retired):
        names.setdefault(known.number_at(place), column.name)
    count = max(known.count, max(names, default=-1) + 1)
    rebuilt = ColumnRegister(names=tuple(names.get(number) for number in range(count)))
    if stored is not None and len(stored.names) >= count and not rebuilt.disagreements(stored):
        return stored
    return rebuilt


def keep_numbering(job: AcceptedJob, model_id: str, numbering: ModelNumbering) -> None:
    """Store a model's register, unless that would undo what another of its versions has stored."""
    shares = job.resources.shares
    stored = shares.column_register(model_id)
    if stored is None or (numbering.register != stored and numbering.register.extends(stored)):
        shares.keep_column_register(model_id, numbering.register)
