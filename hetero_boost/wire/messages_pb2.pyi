from hetero_transfer import wire_pb2 as _wire_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Open(_message.Message):
    __slots__ = ("protocol", "job_id", "task", "dataset", "id_columns", "model_id", "share_id", "training", "check_only", "pruned", "hide_partitions", "training_protocol", "share_proof", "screening", "tuning", "id_count", "shap", "wants_drift")
    PROTOCOL_FIELD_NUMBER: _ClassVar[int]
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    DATASET_FIELD_NUMBER: _ClassVar[int]
    ID_COLUMNS_FIELD_NUMBER: _ClassVar[int]
    MODEL_ID_FIELD_NUMBER: _ClassVar[int]
    SHARE_ID_FIELD_NUMBER: _ClassVar[int]
    TRAINING_FIELD_NUMBER: _ClassVar[int]
    CHECK_ONLY_FIELD_NUMBER: _ClassVar[int]
    PRUNED_FIELD_NUMBER: _ClassVar[int]
    HIDE_PARTITIONS_FIELD_NUMBER: _ClassVar[int]
    TRAINING_PROTOCOL_FIELD_NUMBER: _ClassVar[int]
    SHARE_PROOF_FIELD_NUMBER: _ClassVar[int]
    SCREENING_FIELD_NUMBER: _ClassVar[int]
    TUNING_FIELD_NUMBER: _ClassVar[int]
    ID_COUNT_FIELD_NUMBER: _ClassVar[int]
    SHAP_FIELD_NUMBER: _ClassVar[int]
    WANTS_DRIFT_FIELD_NUMBER: _ClassVar[int]
    protocol: int
    job_id: str
    task: str
    dataset: str
    id_columns: _containers.RepeatedScalarFieldContainer[str]
    model_id: str
    share_id: str
    training: Training
    check_only: bool
    pruned: _containers.RepeatedScalarFieldContainer[str]
    hide_partitions: bool
    training_protocol: str
    share_proof: ShareProof
    screening: Screening
    tuning: Tuning
    id_count: int
    shap: bool
    wants_drift: bool
    def __init__(self, protocol: _Optional[int] = ..., job_id: _Optional[str] = ..., task: _Optional[str] = ..., dataset: _Optional[str] = ..., id_columns: _Optional[_Iterable[str]] = ..., model_id: _Optional[str] = ..., share_id: _Optional[str] = ..., training: _Optional[_Union[Training, _Mapping]] = ..., check_only: bool = ..., pruned: _Optional[_Iterable[str]] = ..., hide_partitions: bool = ..., training_protocol: _Optional[str] = ..., share_proof: _Optional[_Union[ShareProof, _Mapping]] = ..., screening: _Optional[_Union[Screening, _Mapping]] = ..., tuning: _Optional[_Union[Tuning, _Mapping]] = ..., id_count: _Optional[int] = ..., shap: bool = ..., wants_drift: bool = ...) -> None: ...

class ShareProof(_message.Message):
    __slots__ = ("rounds", "digest", "finished")
    ROUNDS_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    FINISHED_FIELD_NUMBER: _ClassVar[int]
    rounds: int
    digest: bytes
    finished: bool
    def __init__(self, rounds: _Optional[int] = ..., digest: _Optional[bytes] = ..., finished: bool = ...) -> None: ...

class ShareVerdict(_message.Message):
    __slots__ = ("state", "reason")
    class State(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        UNKNOWN: _ClassVar[ShareVerdict.State]
        FITS: _ClassVar[ShareVerdict.State]
        MISSING: _ClassVar[ShareVerdict.State]
        STALE: _ClassVar[ShareVerdict.State]
        DAMAGED: _ClassVar[ShareVerdict.State]
    UNKNOWN: ShareVerdict.State
    FITS: ShareVerdict.State
    MISSING: ShareVerdict.State
    STALE: ShareVerdict.State
    DAMAGED: ShareVerdict.State
    STATE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    state: ShareVerdict.State
    reason: str
    def __init__(self, state: _Optional[_Union[ShareVerdict.State, str]] = ..., reason: _Optional[str] = ...) -> None: ...

class Training(_message.Message):
    __slots__ = ("version_id", "start_round", "rounds", "depth", "bins", "key_bits", "validation_dataset", "guest_rounds", "needs_loss", "chooses_columns", "column_numbers", "repeats")
    VERSION_ID_FIELD_NUMBER: _ClassVar[int]
    START_ROUND_FIELD_NUMBER: _ClassVar[int]
    ROUNDS_FIELD_NUMBER: _ClassVar[int]
    DEPTH_FIELD_NUMBER: _ClassVar[int]
    BINS_FIELD_NUMBER: _ClassVar[int]
    KEY_BITS_FIELD_NUMBER: _ClassVar[int]
    VALIDATION_DATASET_FIELD_NUMBER: _ClassVar[int]
    GUEST_ROUNDS_FIELD_NUMBER: _ClassVar[int]
    NEEDS_LOSS_FIELD_NUMBER: _ClassVar[int]
    CHOOSES_COLUMNS_FIELD_NUMBER: _ClassVar[int]
    COLUMN_NUMBERS_FIELD_NUMBER: _ClassVar[int]
    REPEATS_FIELD_NUMBER: _ClassVar[int]
    version_id: str
    start_round: int
    rounds: int
    depth: int
    bins: int
    key_bits: int
    validation_dataset: str
    guest_rounds: int
    needs_loss: bool
    chooses_columns: bool
    column_numbers: KnownNumbers
    repeats: bool
    def __init__(self, version_id: _Optional[str] = ..., start_round: _Optional[int] = ..., rounds: _Optional[int] = ..., depth: _Optional[int] = ..., bins: _Optional[int] = ..., key_bits: _Optional[int] = ..., validation_dataset: _Optional[str] = ..., guest_rounds: _Optional[int] = ..., needs_loss: bool = ..., chooses_columns: bool = ..., column_numbers: _Optional[_Union[KnownNumbers, _Mapping]] = ..., repeats: bool = ...) -> None: ...

class Screening(_message.Message):
    __slots__ = ("bins", "key_bits", "compare_dataset", "repeats")
    BINS_FIELD_NUMBER: _ClassVar[int]
    KEY_BITS_FIELD_NUMBER: _ClassVar[int]
    COMPARE_DATASET_FIELD_NUMBER: _ClassVar[int]
    REPEATS_FIELD_NUMBER: _ClassVar[int]
    bins: int
    key_bits: int
    compare_dataset: str
    repeats: bool
    def __init__(self, bins: _Optional[int] = ..., key_bits: _Optional[int] = ..., compare_dataset: _Optional[str] = ..., repeats: bool = ...) -> None: ...

class Tuning(_message.Message):
    __slots__ = ("folds", "trials")
    class Trial(_message.Message):
        __slots__ = ("rounds", "depth", "bins", "guest_rounds", "needs_loss", "row_sample")
        ROUNDS_FIELD_NUMBER: _ClassVar[int]
        DEPTH_FIELD_NUMBER: _ClassVar[int]
        BINS_FIELD_NUMBER: _ClassVar[int]
        GUEST_ROUNDS_FIELD_NUMBER: _ClassVar[int]
        NEEDS_LOSS_FIELD_NUMBER: _ClassVar[int]
        ROW_SAMPLE_FIELD_NUMBER: _ClassVar[int]
        rounds: int
        depth: int
        bins: int
        guest_rounds: int
        needs_loss: bool
        row_sample: float
        def __init__(self, rounds: _Optional[int] = ..., depth: _Optional[int] = ..., bins: _Optional[int] = ..., guest_rounds: _Optional[int] = ..., needs_loss: bool = ..., row_sample: _Optional[float] = ...) -> None: ...
    FOLDS_FIELD_NUMBER: _ClassVar[int]
    TRIALS_FIELD_NUMBER: _ClassVar[int]
    folds: int
    trials: _containers.RepeatedCompositeFieldContainer[Tuning.Trial]
    def __init__(self, folds: _Optional[int] = ..., trials: _Optional[_Iterable[_Union[Tuning.Trial, _Mapping]]] = ...) -> None: ...

class Folds(_message.Message):
    __slots__ = ("fold_of_row", "booster_dim", "fits")
    FOLD_OF_ROW_FIELD_NUMBER: _ClassVar[int]
    BOOSTER_DIM_FIELD_NUMBER: _ClassVar[int]
    FITS_FIELD_NUMBER: _ClassVar[int]
    fold_of_row: _wire_pb2.Array
    booster_dim: int
    fits: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, fold_of_row: _Optional[_Union[_wire_pb2.Array, _Mapping]] = ..., booster_dim: _Optional[int] = ..., fits: _Optional[_Iterable[int]] = ...) -> None: ...

class Consent(_message.Message):
    __slots__ = ("fingerprints", "hide_partitions", "noise", "training_protocol", "id_parts", "share_verdict", "column_offer", "max_repeated_rows", "tuning", "shap", "tells_drift")
    FINGERPRINTS_FIELD_NUMBER: _ClassVar[int]
    HIDE_PARTITIONS_FIELD_NUMBER: _ClassVar[int]
    NOISE_FIELD_NUMBER: _ClassVar[int]
    TRAINING_PROTOCOL_FIELD_NUMBER: _ClassVar[int]
    ID_PARTS_FIELD_NUMBER: _ClassVar[int]
    SHARE_VERDICT_FIELD_NUMBER: _ClassVar[int]
    COLUMN_OFFER_FIELD_NUMBER: _ClassVar[int]
    MAX_REPEATED_ROWS_FIELD_NUMBER: _ClassVar[int]
    TUNING_FIELD_NUMBER: _ClassVar[int]
    SHAP_FIELD_NUMBER: _ClassVar[int]
    TELLS_DRIFT_FIELD_NUMBER: _ClassVar[int]
    fingerprints: _containers.RepeatedScalarFieldContainer[str]
    hide_partitions: bool
    noise: float
    training_protocol: str
    id_parts: _containers.RepeatedScalarFieldContainer[int]
    share_verdict: ShareVerdict
    column_offer: ColumnOffer
    max_repeated_rows: int
    tuning: bool
    shap: bool
    tells_drift: bool
    def __init__(self, fingerprints: _Optional[_Iterable[str]] = ..., hide_partitions: bool = ..., noise: _Optional[float] = ..., training_protocol: _Optional[str] = ..., id_parts: _Optional[_Iterable[int]] = ..., share_verdict: _Optional[_Union[ShareVerdict, _Mapping]] = ..., column_offer: _Optional[_Union[ColumnOffer, _Mapping]] = ..., max_repeated_rows: _Optional[int] = ..., tuning: bool = ..., shap: bool = ..., tells_drift: bool = ...) -> None: ...

class Drift(_message.Message):
    __slots__ = ("columns",)
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    columns: int
    def __init__(self, columns: _Optional[int] = ...) -> None: ...

class Published(_message.Message):
    __slots__ = ("columns", "numbers", "is_disputed")
    class Column(_message.Message):
        __slots__ = ("column", "name", "reason")
        COLUMN_FIELD_NUMBER: _ClassVar[int]
        NAME_FIELD_NUMBER: _ClassVar[int]
        REASON_FIELD_NUMBER: _ClassVar[int]
        column: int
        name: str
        reason: str
        def __init__(self, column: _Optional[int] = ..., name: _Optional[str] = ..., reason: _Optional[str] = ...) -> None: ...
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    NUMBERS_FIELD_NUMBER: _ClassVar[int]
    IS_DISPUTED_FIELD_NUMBER: _ClassVar[int]
    columns: _containers.RepeatedCompositeFieldContainer[Published.Column]
    numbers: _containers.RepeatedScalarFieldContainer[int]
    is_disputed: bool
    def __init__(self, columns: _Optional[_Iterable[_Union[Published.Column, _Mapping]]] = ..., numbers: _Optional[_Iterable[int]] = ..., is_disputed: bool = ...) -> None: ...

class KnownNumbers(_message.Message):
    __slots__ = ("by_place", "count")
    BY_PLACE_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    by_place: _containers.RepeatedScalarFieldContainer[int]
    count: int
    def __init__(self, by_place: _Optional[_Iterable[int]] = ..., count: _Optional[int] = ...) -> None: ...

class ColumnOffer(_message.Message):
    __slots__ = ("count", "names", "disputed", "lost", "is_first")
    class NamesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: str
        def __init__(self, key: _Optional[int] = ..., value: _Optional[str] = ...) -> None: ...
    COUNT_FIELD_NUMBER: _ClassVar[int]
    NAMES_FIELD_NUMBER: _ClassVar[int]
    DISPUTED_FIELD_NUMBER: _ClassVar[int]
    LOST_FIELD_NUMBER: _ClassVar[int]
    IS_FIRST_FIELD_NUMBER: _ClassVar[int]
    count: int
    names: _containers.ScalarMap[int, str]
    disputed: _containers.RepeatedScalarFieldContainer[int]
    lost: _containers.RepeatedScalarFieldContainer[int]
    is_first: bool
    def __init__(self, count: _Optional[int] = ..., names: _Optional[_Mapping[int, str]] = ..., disputed: _Optional[_Iterable[int]] = ..., lost: _Optional[_Iterable[int]] = ..., is_first: bool = ...) -> None: ...

class ColumnChoices(_message.Message):
    __slots__ = ("ignore", "monotone")
    class MonotoneEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: int
        def __init__(self, key: _Optional[int] = ..., value: _Optional[int] = ...) -> None: ...
    IGNORE_FIELD_NUMBER: _ClassVar[int]
    MONOTONE_FIELD_NUMBER: _ClassVar[int]
    ignore: _containers.RepeatedScalarFieldContainer[int]
    monotone: _containers.ScalarMap[int, int]
    def __init__(self, ignore: _Optional[_Iterable[int]] = ..., monotone: _Optional[_Mapping[int, int]] = ...) -> None: ...

class ColumnNumbers(_message.Message):
    __slots__ = ("numbers",)
    NUMBERS_FIELD_NUMBER: _ClassVar[int]
    numbers: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, numbers: _Optional[_Iterable[int]] = ...) -> None: ...

class IdOffer(_message.Message):
    __slots__ = ("count", "whole_set")
    COUNT_FIELD_NUMBER: _ClassVar[int]
    WHOLE_SET_FIELD_NUMBER: _ClassVar[int]
    count: int
    whole_set: bytes
    def __init__(self, count: _Optional[int] = ..., whole_set: _Optional[bytes] = ...) -> None: ...

class IdReply(_message.Message):
    __slots__ = ("count", "whole_set", "own_whole_set")
    COUNT_FIELD_NUMBER: _ClassVar[int]
    WHOLE_SET_FIELD_NUMBER: _ClassVar[int]
    OWN_WHOLE_SET_FIELD_NUMBER: _ClassVar[int]
    count: int
    whole_set: bytes
    own_whole_set: bytes
    def __init__(self, count: _Optional[int] = ..., whole_set: _Optional[bytes] = ..., own_whole_set: _Optional[bytes] = ...) -> None: ...

class Number(_message.Message):
    __slots__ = ("value",)
    VALUE_FIELD_NUMBER: _ClassVar[int]
    value: int
    def __init__(self, value: _Optional[int] = ...) -> None: ...

class Key(_message.Message):
    __slots__ = ("modulus", "slot_bits")
    MODULUS_FIELD_NUMBER: _ClassVar[int]
    SLOT_BITS_FIELD_NUMBER: _ClassVar[int]
    modulus: bytes
    slot_bits: int
    def __init__(self, modulus: _Optional[bytes] = ..., slot_bits: _Optional[int] = ...) -> None: ...

class LatticeSetup(_message.Message):
    __slots__ = ("matrix_seed", "slot_bits")
    MATRIX_SEED_FIELD_NUMBER: _ClassVar[int]
    SLOT_BITS_FIELD_NUMBER: _ClassVar[int]
    matrix_seed: bytes
    slot_bits: int
    def __init__(self, matrix_seed: _Optional[bytes] = ..., slot_bits: _Optional[int] = ...) -> None: ...

class Shapes(_message.Message):
    __slots__ = ("columns",)
    class Shape(_message.Message):
        __slots__ = ("bins", "categorical", "monotone", "has_missing", "fullest")
        BINS_FIELD_NUMBER: _ClassVar[int]
        CATEGORICAL_FIELD_NUMBER: _ClassVar[int]
        MONOTONE_FIELD_NUMBER: _ClassVar[int]
        HAS_MISSING_FIELD_NUMBER: _ClassVar[int]
        FULLEST_FIELD_NUMBER: _ClassVar[int]
        bins: int
        categorical: bool
        monotone: int
        has_missing: bool
        fullest: int
        def __init__(self, bins: _Optional[int] = ..., categorical: bool = ..., monotone: _Optional[int] = ..., has_missing: bool = ..., fullest: _Optional[int] = ...) -> None: ...
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    columns: _containers.RepeatedCompositeFieldContainer[Shapes.Shape]
    def __init__(self, columns: _Optional[_Iterable[_Union[Shapes.Shape, _Mapping]]] = ...) -> None: ...

class Sample(_message.Message):
    __slots__ = ("columns", "rows")
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    columns: _wire_pb2.Array
    rows: _wire_pb2.Array
    def __init__(self, columns: _Optional[_Union[_wire_pb2.Array, _Mapping]] = ..., rows: _Optional[_Union[_wire_pb2.Array, _Mapping]] = ...) -> None: ...

class Nodes(_message.Message):
    __slots__ = ("count", "node_of_row")
    COUNT_FIELD_NUMBER: _ClassVar[int]
    NODE_OF_ROW_FIELD_NUMBER: _ClassVar[int]
    count: int
    node_of_row: _wire_pb2.Array
    def __init__(self, count: _Optional[int] = ..., node_of_row: _Optional[_Union[_wire_pb2.Array, _Mapping]] = ...) -> None: ...

class Sums(_message.Message):
    __slots__ = ("count", "ciphertexts")
    COUNT_FIELD_NUMBER: _ClassVar[int]
    CIPHERTEXTS_FIELD_NUMBER: _ClassVar[int]
    count: int
    ciphertexts: _wire_pb2.Array
    def __init__(self, count: _Optional[int] = ..., ciphertexts: _Optional[_Union[_wire_pb2.Array, _Mapping]] = ...) -> None: ...

class Choices(_message.Message):
    __slots__ = ("choices", "nodes")
    class Choice(_message.Message):
        __slots__ = ("column", "left")
        COLUMN_FIELD_NUMBER: _ClassVar[int]
        LEFT_FIELD_NUMBER: _ClassVar[int]
        column: int
        left: _wire_pb2.Array
        def __init__(self, column: _Optional[int] = ..., left: _Optional[_Union[_wire_pb2.Array, _Mapping]] = ...) -> None: ...
    CHOICES_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    choices: _containers.RepeatedCompositeFieldContainer[Choices.Choice]
    nodes: Nodes
    def __init__(self, choices: _Optional[_Iterable[_Union[Choices.Choice, _Mapping]]] = ..., nodes: _Optional[_Union[Nodes, _Mapping]] = ...) -> None: ...

class Splits(_message.Message):
    __slots__ = ("ids", "left")
    IDS_FIELD_NUMBER: _ClassVar[int]
    LEFT_FIELD_NUMBER: _ClassVar[int]
    ids: _containers.RepeatedScalarFieldContainer[int]
    left: _wire_pb2.Array
    def __init__(self, ids: _Optional[_Iterable[int]] = ..., left: _Optional[_Union[_wire_pb2.Array, _Mapping]] = ...) -> None: ...

class StopFlag(_message.Message):
    __slots__ = ("stop", "rounds", "metrics")
    class MetricsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    STOP_FIELD_NUMBER: _ClassVar[int]
    ROUNDS_FIELD_NUMBER: _ClassVar[int]
    METRICS_FIELD_NUMBER: _ClassVar[int]
    stop: bool
    rounds: int
    metrics: _containers.ScalarMap[str, float]
    def __init__(self, stop: bool = ..., rounds: _Optional[int] = ..., metrics: _Optional[_Mapping[str, float]] = ...) -> None: ...

class Question(_message.Message):
    __slots__ = ("first_row", "rows", "splits", "waiting")
    FIRST_ROW_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    SPLITS_FIELD_NUMBER: _ClassVar[int]
    WAITING_FIELD_NUMBER: _ClassVar[int]
    first_row: int
    rows: int
    splits: _wire_pb2.Array
    waiting: _wire_pb2.Array
    def __init__(self, first_row: _Optional[int] = ..., rows: _Optional[int] = ..., splits: _Optional[_Union[_wire_pb2.Array, _Mapping]] = ..., waiting: _Optional[_Union[_wire_pb2.Array, _Mapping]] = ...) -> None: ...

class Lookup(_message.Message):
    __slots__ = ("protocol", "dataset", "model_id", "version_id", "ids", "explain", "share_proof", "shap")
    PROTOCOL_FIELD_NUMBER: _ClassVar[int]
    DATASET_FIELD_NUMBER: _ClassVar[int]
    MODEL_ID_FIELD_NUMBER: _ClassVar[int]
    VERSION_ID_FIELD_NUMBER: _ClassVar[int]
    IDS_FIELD_NUMBER: _ClassVar[int]
    EXPLAIN_FIELD_NUMBER: _ClassVar[int]
    SHARE_PROOF_FIELD_NUMBER: _ClassVar[int]
    SHAP_FIELD_NUMBER: _ClassVar[int]
    protocol: int
    dataset: str
    model_id: str
    version_id: str
    ids: _containers.RepeatedScalarFieldContainer[bytes]
    explain: bool
    share_proof: ShareProof
    shap: bool
    def __init__(self, protocol: _Optional[int] = ..., dataset: _Optional[str] = ..., model_id: _Optional[str] = ..., version_id: _Optional[str] = ..., ids: _Optional[_Iterable[bytes]] = ..., explain: bool = ..., share_proof: _Optional[_Union[ShareProof, _Mapping]] = ..., shap: bool = ...) -> None: ...

class LookedUp(_message.Message):
    __slots__ = ("known", "splits", "left", "published")
    KNOWN_FIELD_NUMBER: _ClassVar[int]
    SPLITS_FIELD_NUMBER: _ClassVar[int]
    LEFT_FIELD_NUMBER: _ClassVar[int]
    PUBLISHED_FIELD_NUMBER: _ClassVar[int]
    known: bytes
    splits: int
    left: bytes
    published: Published
    def __init__(self, known: _Optional[bytes] = ..., splits: _Optional[int] = ..., left: _Optional[bytes] = ..., published: _Optional[_Union[Published, _Mapping]] = ...) -> None: ...

class LookupVerdict(_message.Message):
    __slots__ = ("ids", "refusal")
    IDS_FIELD_NUMBER: _ClassVar[int]
    REFUSAL_FIELD_NUMBER: _ClassVar[int]
    ids: _wire_pb2.Array
    refusal: _wire_pb2.Abort
    def __init__(self, ids: _Optional[_Union[_wire_pb2.Array, _Mapping]] = ..., refusal: _Optional[_Union[_wire_pb2.Abort, _Mapping]] = ...) -> None: ...

class SealedWalk(_message.Message):
    __slots__ = ("start_round", "rounds", "booster_dim")
    START_ROUND_FIELD_NUMBER: _ClassVar[int]
    ROUNDS_FIELD_NUMBER: _ClassVar[int]
    BOOSTER_DIM_FIELD_NUMBER: _ClassVar[int]
    start_round: int
    rounds: int
    booster_dim: int
    def __init__(self, start_round: _Optional[int] = ..., rounds: _Optional[int] = ..., booster_dim: _Optional[int] = ...) -> None: ...

class SealedSetup(_message.Message):
    __slots__ = ("objective", "columns", "sampled_rows")
    OBJECTIVE_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    SAMPLED_ROWS_FIELD_NUMBER: _ClassVar[int]
    objective: str
    columns: int
    sampled_rows: int
    def __init__(self, objective: _Optional[str] = ..., columns: _Optional[int] = ..., sampled_rows: _Optional[int] = ...) -> None: ...

class SealedTerms(_message.Message):
    __slots__ = ("columns", "min_rounds", "min_rows", "measured_tables")
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    MIN_ROUNDS_FIELD_NUMBER: _ClassVar[int]
    MIN_ROWS_FIELD_NUMBER: _ClassVar[int]
    MEASURED_TABLES_FIELD_NUMBER: _ClassVar[int]
    columns: int
    min_rounds: int
    min_rows: int
    measured_tables: int
    def __init__(self, columns: _Optional[int] = ..., min_rounds: _Optional[int] = ..., min_rows: _Optional[int] = ..., measured_tables: _Optional[int] = ...) -> None: ...

class SealedColumns(_message.Message):
    __slots__ = ("guest", "host")
    GUEST_FIELD_NUMBER: _ClassVar[int]
    HOST_FIELD_NUMBER: _ClassVar[int]
    guest: _wire_pb2.Array
    host: _wire_pb2.Array
    def __init__(self, guest: _Optional[_Union[_wire_pb2.Array, _Mapping]] = ..., host: _Optional[_Union[_wire_pb2.Array, _Mapping]] = ...) -> None: ...

class Nothing(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
