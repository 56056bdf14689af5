"""The request that opens a job, with a type for each task.

The guest builds a request and sends it with `write_request`. A host gets the same request from
`receive_request`, which has checked it. On the wire all the types are one `Open` message.
"""

import re
from dataclasses import dataclass
from enum import StrEnum
from typing import ClassVar

from hetero_boost.params import MAX_CLASSES, MAX_KEY_BITS
from hetero_boost.protocols import DEFAULT_PROTOCOL, predict_alike
from hetero_boost.records import RANDOM_ID
from hetero_boost.wire import variables
from hetero_boost.wire.column_numbers import ColumnNumbers, read_column_numbers
from hetero_boost.wire.messages_pb2 import Open, Screening, ShareProof, Training
from hetero_boost.wire.tuning import TuningOutline, read_outline, write_outline
from hetero_transfer.channel import Channel

_MAX_SHOWN_NAME = 40

MAX_SCREENED_ROOTS = MAX_CLASSES // 2 + 1  # a root adds up two classes, and one more counts rows
UNKNOWN_TASK = "an unknown task"  # released hosts refuse a later task in these very words


class Task(StrEnum):
    """What a guest can ask of a host."""

    TRAIN = "train"
    PREDICT = "predict"
    MATCH = "match"  # only counts the common ids; a policy allows it alone, or with `train`
    SCREEN = "screen"  # which a policy allows with `train`
    PRUNE = "prune"
    RELEASE = "release"
    LOOKUP = "lookup"  # a single call, and not a job


# What a protocol with no key gives as its key's length. No policy refuses it. So a host that is too
# old to know the protocol consents as if to Paillier, and is then known to be too old.
NO_KEY_BITS = MAX_KEY_BITS


@dataclass(frozen=True)
class ProtocolChoice:
    """The training protocol of a job, with the options that a host must know.

    Only the protocol's own two halves read the options.
    """

    name: str
    hide_partitions: bool = False
    # The others only concern training.
    key_bits: int = 0
    guest_rounds: int = 0
    needs_loss: bool = False

    @property
    def wire_name(self) -> str:
        """The name as messages carry it. The default has none, as released parties expect."""
        if self.name == DEFAULT_PROTOCOL:
            return ""
        return self.name

    @property
    def shown_name(self) -> str:
        """The name for a host's messages and records. A guest may send one of any length."""
        return self.name[:_MAX_SHOWN_NAME]


@dataclass(frozen=True)
class TrainRequest:
    """A request to train one version of a model.

    Attributes:
        dataset: The host's table to train on.
        validation_dataset: The host's table for the validation rows, if there are any.
        id_columns: The guest's id columns. Only a host that the guest started itself is told.
        version_id: The id under which the host stores its new share.
        base_version_id: The host's share to build on: a parent's or a checkpoint's.
        start_round: How many rounds of that share are kept. A refit keeps none.
        rounds: The most rounds that will be added.
        tuning: The job trains many times on folds of the matched rows, and stores no version.
        check_only: The job ends with the host's consent.
        share_proof: What the share to build on must hold. A released guest sends none.
        repeats: The guest may have several rows for one of the host's, as `match_by` allows.
        column_numbers: What the guest knows of the host's. A released guest sends none.
        chooses_columns: The guest will ignore some of the host's columns, or keep them monotone.
    """

    task: ClassVar[Task] = Task.TRAIN
    job_id: str
    dataset: str
    validation_dataset: str | None
    id_columns: tuple[str, ...]
    model_id: str
    version_id: str
    base_version_id: str | None
    start_round: int
    rounds: int
    depth: int
    bins: int
    protocol: ProtocolChoice
    check_only: bool = False
    share_proof: ShareProof | None = None
    repeats: bool = False
    column_numbers: ColumnNumbers | None = None
    chooses_columns: bool = False
    tuning: TuningOutline | None = None

    @property
    def datasets(self) -> list[str]:
        """The host's dataset for each of the job's tables."""
        if self.validation_dataset is None:
            return [self.dataset]
        return [self.dataset, self.validation_dataset]

    @property
    def planned_rounds(self) -> int:
        """How many rounds the model will have if nothing stops training."""
        return self.start_round + self.rounds


@dataclass(frozen=True)
class PredictRequest:
    """A request to score one table with the host's share `version_id`.

    Attributes:
        shap: The guest will ask for every row's side at every split.
        wants_drift: It would like to know how many of the host's columns have drifted.
    """

    task: ClassVar[Task] = Task.PREDICT
    job_id: str
    dataset: str
    id_columns: tuple[str, ...]
    model_id: str
    version_id: str
    protocol: ProtocolChoice
    check_only: bool = False
    share_proof: ShareProof | None = None
    shap: bool = False
    wants_drift: bool = False

    @property
    def datasets(self) -> list[str]:
        """The host's dataset for the job's one table."""
        return [self.dataset]


@dataclass(frozen=True)
class ScreenRequest:
    """A request for the sums of a few root nodes, by which the guest judges the host's columns.

    Attributes:
        dataset: The host's table for the rows with labels.
        compare_dataset: The host's table for a second period, if there is one.
        id_columns, repeats: As in a `TrainRequest`.
    """

    task: ClassVar[Task] = Task.SCREEN
    depth: ClassVar[int] = 1  # a tree with one level of sums: its root's
    job_id: str
    dataset: str
    compare_dataset: str | None
    id_columns: tuple[str, ...]
    bins: int
    protocol: ProtocolChoice
    repeats: bool = False

    @property
    def datasets(self) -> list[str]:
        """The host's dataset for each period."""
        if self.compare_dataset is None:
            return [self.dataset]
        return [self.dataset, self.compare_dataset]


@dataclass(frozen=True)
class MatchRequest:
    """A request to count the ids that both parties have, without showing either which they are.

    Attributes:
        id_count: How many ids the guest will offer.
        id_columns, check_only: As in a `TrainRequest`.
    """

    task: ClassVar[Task] = Task.MATCH
    job_id: str
    dataset: str
    id_columns: tuple[str, ...]
    id_count: int
    check_only: bool = False


@dataclass(frozen=True)
class PruneRequest:
    """A request to delete the host's shares of some versions."""

    task: ClassVar[Task] = Task.PRUNE
    job_id: str
    model_id: str
    version_ids: tuple[str, ...]


@dataclass(frozen=True)
class ReleaseRequest:
    """A request to end all of this guest's jobs, and to free the snapshots held for them."""

    task: ClassVar[Task] = Task.RELEASE
    job_id: str


SumsRequest = TrainRequest | ScreenRequest  # those that may show the guest sums by bin
TableRequest = SumsRequest | PredictRequest  # those that use a host's columns
DatasetRequest = TableRequest | MatchRequest  # those that need a snapshot
Request = DatasetRequest | PruneRequest | ReleaseRequest


def is_served_by(request: TableRequest, protocol: str) -> bool:
    """Say whether a host that follows this protocol can do what the request asks."""
    if isinstance(request, PredictRequest):
        return predict_alike(request.protocol.name, protocol)
    return request.protocol.name == protocol


def write_request(request: Request) -> Open:
    """At the guest, turn a request into its message."""
    message = Open(protocol=variables.VERSION, job_id=request.job_id, task=request.task.value)
    if isinstance(request, ReleaseRequest):
        return message
    if isinstance(request, ScreenRequest):
        return _with_screening(message, request)
    if isinstance(request, MatchRequest):
        message.dataset = request.dataset
        message.id_columns.extend(request.id_columns)
        message.id_count = request.id_count
        message.check_only = request.check_only
        return message
    message.model_id = request.model_id
    if isinstance(request, PruneRequest):
        message.pruned.extend(request.version_ids)
        return message

    message.dataset = request.dataset
    message.id_columns.extend(request.id_columns)
    message.check_only = request.check_only
    message.training_protocol = request.protocol.wire_name
    message.hide_partitions = request.protocol.hide_partitions
    if request.share_proof is not None:
        message.share_proof.CopyFrom(request.share_proof)
    if isinstance(request, PredictRequest):
        message.share_id = request.version_id
        message.shap = request.shap
        message.wants_drift = request.wants_drift
        return message

    message.share_id = request.base_version_id or ""
    training = Training(
        version_id=request.version_id,
        start_round=request.start_round,
        rounds=request.rounds,
        depth=request.depth,
        bins=request.bins,
        key_bits=request.protocol.key_bits,
        guest_rounds=request.protocol.guest_rounds,
        needs_loss=request.protocol.needs_loss,
        validation_dataset=request.validation_dataset,
        repeats=request.repeats,
        chooses_columns=request.chooses_columns,
        column_numbers=request.column_numbers.as_message() if request.column_numbers else None,
    )
    message.training.CopyFrom(training)
    if request.tuning is not None:
        message.tuning.CopyFrom(write_outline(request.tuning))
    return message


def _with_screening(message: Open, request: ScreenRequest) -> Open:
    message.dataset = request.dataset
    message.id_columns.extend(request.id_columns)
    message.training_protocol = request.protocol.wire_name
    screening = Screening(
        bins=request.bins,
        key_bits=request.protocol.key_bits,
        compare_dataset=request.compare_dataset,
        repeats=request.repeats,
    )
    message.screening.CopyFrom(screening)
    return message


def receive_request(channel: Channel) -> Request:
    """At a host, receive the guest's request. Every id in the result is safe as a file name."""
    message = channel.receive(variables.OPEN)
    variables.require_version(message.protocol)
    match message.task:
        case Task.TRAIN:
            return _read_train_request(channel, message)
        case Task.PREDICT:
            return _read_predict_request(channel, message)
        case Task.SCREEN:
            return _read_screen_request(channel, message)
        case Task.MATCH:
            channel.require(message.id_count > 0 or message.check_only, "it offers no id")
            return MatchRequest(
                job_id=_checked_id(channel, message.job_id),
                dataset=message.dataset,
                id_columns=tuple(message.id_columns),
                id_count=message.id_count,
                check_only=message.check_only,
            )
        case Task.PRUNE:
            return PruneRequest(
                job_id=_checked_id(channel, message.job_id),
                model_id=_checked_id(channel, message.model_id),
                version_ids=tuple(_checked_id(channel, pruned) for pruned in message.pruned),
            )
        case Task.RELEASE:
            return ReleaseRequest(job_id=_checked_id(channel, message.job_id))
    raise channel.broke(UNKNOWN_TASK)


def describe_request(request: Request) -> dict[str, object]:
    """At a host, say what its history and its audit record keep of a request."""
    facts: dict[str, object] = {
        "job_id": request.job_id,
        "task": request.task.value,
        "model_id": "",
        "version_id": "",
        "protocol": "",
        "hide_partitions": False,
    }
    if isinstance(request, ScreenRequest):
        return facts | {"protocol": request.protocol.shown_name}
    if isinstance(request, MatchRequest):
        return facts | {"task": "check"} if request.check_only else facts
    if not isinstance(request, ReleaseRequest):
        facts["model_id"] = request.model_id
    if isinstance(request, TableRequest):
        facts["version_id"] = request.version_id
        facts["protocol"] = request.protocol.shown_name
        facts["hide_partitions"] = request.protocol.hide_partitions
        if isinstance(request, PredictRequest) and request.shap:
            facts["shap"] = True
        if request.check_only:
            facts["task"] = "check"
        elif isinstance(request, TrainRequest) and request.tuning is not None:
            facts |= {"task": "tune", "model_id": "", "version_id": ""}
    return facts


def _read_train_request(channel: Channel, message: Open) -> TrainRequest:
    training = message.training
    base_version_id = None
    if message.share_id:
        base_version_id = _checked_id(channel, message.share_id)
    validation_dataset = None
    if training.HasField("validation_dataset"):
        validation_dataset = training.validation_dataset
    column_numbers = None
    if training.HasField("column_numbers") or training.chooses_columns:
        column_numbers = read_column_numbers(channel, training.column_numbers)
    return TrainRequest(
        job_id=_checked_id(channel, message.job_id),
        dataset=message.dataset,
        validation_dataset=validation_dataset,
        id_columns=tuple(message.id_columns),
        model_id=_checked_id(channel, message.model_id),
        version_id=_checked_id(channel, training.version_id),
        base_version_id=base_version_id,
        start_round=training.start_round,
        rounds=training.rounds,
        depth=training.depth,
        bins=training.bins,
        repeats=training.repeats,
        column_numbers=column_numbers,
        chooses_columns=training.chooses_columns,
        tuning=read_outline(channel, message.tuning) if message.HasField("tuning") else None,
        protocol=_read_protocol_choice(message),
        check_only=message.check_only,
        share_proof=message.share_proof if message.HasField("share_proof") else None,
    )


def _read_predict_request(channel: Channel, message: Open) -> PredictRequest:
    return PredictRequest(
        job_id=_checked_id(channel, message.job_id),
        dataset=message.dataset,
        id_columns=tuple(message.id_columns),
        model_id=_checked_id(channel, message.model_id),
        version_id=_checked_id(channel, message.share_id),
        shap=message.shap,
        wants_drift=message.wants_drift,
        protocol=_read_protocol_choice(message),
        check_only=message.check_only,
        share_proof=message.share_proof if message.HasField("share_proof") else None,
    )


def _read_screen_request(channel: Channel, message: Open) -> ScreenRequest:
    screening = message.screening
    name = message.training_protocol or DEFAULT_PROTOCOL
    has_compare = screening.HasField("compare_dataset")
    return ScreenRequest(
        job_id=_checked_id(channel, message.job_id),
        dataset=message.dataset,
        compare_dataset=screening.compare_dataset if has_compare else None,
        id_columns=tuple(message.id_columns),
        bins=screening.bins,
        protocol=ProtocolChoice(name, key_bits=screening.key_bits),
        repeats=screening.repeats,
    )


def _read_protocol_choice(message: Open) -> ProtocolChoice:
    return ProtocolChoice(
        name=message.training_protocol or DEFAULT_PROTOCOL,
        hide_partitions=message.hide_partitions,
        key_bits=message.training.key_bits,
        guest_rounds=message.training.guest_rounds,
        needs_loss=message.training.needs_loss,
    )


def _checked_id(channel: Channel, text: str) -> str:
    """Return an id that the guest sent, or end the job if it is not 32 hexadecimal digits."""
    channel.require(re.fullmatch(RANDOM_ID, text), "an id is malformed")
    return text
