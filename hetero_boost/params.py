"""The settings of training and scoring, and the limits on them.

The guest chooses `Params` and the settings for scoring and connecting. A host has `HostRules` for
its own columns. Either party has `ComputeSettings`. Each setting is declared once, here: see
`hetero_boost.settings`.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from hetero_boost.points import checked_scale
from hetero_boost.protocols import DEFAULT_PROTOCOL, ProtocolName
from hetero_boost.settings import Names, Settings, as_list
from hetero_boost.settings.python_help import lists_its_settings

MAX_DEPTH = 12
MAX_HIDDEN_DEPTH = 8
MAX_NOISE = 1 << 40
MAX_CLASS_WEIGHT = 1e299  # with more, a sum over the rows could overflow
MAX_BINS = 255  # with the bin for missing values, a cell is one byte
MAX_ROUNDS = 100_000
MAX_ROWS = 200_000_000
MAX_COLUMNS = 20_000
MAX_COLUMN_NUMBERS = 10 * MAX_COLUMNS  # a dropped column keeps its number
MAX_CLASSES = 256
MAX_FOLDS = 100  # a row's fold is sent as one byte
MAX_TRIALS = 1000
MAX_REASONS = 100  # for one row
MAX_PUBLISHED = 200  # characters in a name or a reason text
SECURE_KEY_BITS = 2048
MAX_KEY_BITS = 4096

ObjectiveName = Literal["binary", "multiclass", "squared", "huber", "poisson", "tweedie"]
MetricName = Literal["logloss", "auc", "ks", "accuracy", "rmse", "mae", "deviance"]
Unmatched = Literal["empty", "average", "own"]


def _none_if_empty(name: Any) -> Any:
    """Let an empty name turn a column's role off, since a flag cannot be None."""
    return None if name == "" else name


def _as_numbers_by_name(value: Any) -> Any:
    """Turn a mapping, or NAME=VALUE texts as flags give them, into a mapping with text keys.

    The word "balanced", which `class_weight` may be, stays as it is.
    """
    if isinstance(value, dict):
        return {str(name): number for name, number in value.items()}
    texts = as_list(value)
    if texts == ["balanced"]:
        return "balanced"
    if not isinstance(texts, list):
        return value
    if not all("=" in text for text in texts):
        raise ValueError("write each as NAME=VALUE")
    numbers = {}
    for text in texts:
        name, _, number = text.rpartition("=")  # a name may have an equals sign of its own
        numbers[name] = float(number)
    return numbers


def _as_text(label: Any) -> str | None:
    return None if label is None else str(label)


def _as_texts_by_name(value: Any) -> Any:
    """Turn NAME=TEXT texts, as flags give them, into a mapping. A text may have equals signs."""
    texts = as_list(value)
    if not isinstance(texts, list):
        return value
    if not all("=" in text for text in texts):
        raise ValueError("write each as COLUMN=TEXT")
    return dict(text.split("=", 1) for text in texts)


ReasonText = Annotated[str, Field(min_length=1, max_length=MAX_PUBLISHED)]
ReasonTexts = Annotated[dict[str, ReasonText], BeforeValidator(_as_texts_by_name)]
PointsScale = Annotated[str | None, AfterValidator(checked_scale)]

_REASON_TEXT_HELP = (
    "COLUMN=TEXT: what to show when this column of the guest's is a reason for a score. Columns "
    "with the same text count as one reason."
)
_POINTS_HELP = (
    "POINTS:ODDS:DOUBLING, such as 600:50:20: give each score of a two-class model as points, 600 "
    "at odds of 50 to 1 against the positive class and 20 more for each doubling."
)
_MIN_MATCHED: Any = Field(
    0.0,
    ge=0,
    le=1,
    description="Fail if a smaller fraction of the guest's rows is known to every host.",
)


class ColumnRules(Settings):
    """What a party, be it the guest or a host, says about its own columns."""

    categorical: Names = Field(
        (), description="Treat this column as categories, even if it holds numbers."
    )
    ignore: Names = Field((), description="Leave this column out.")
    monotone: Annotated[dict[str, Literal[-1, 0, 1]], BeforeValidator(_as_numbers_by_name)] = Field(
        {},
        description="COLUMN=1 or COLUMN=-1: scores only rise, or only fall, as this column rises. "
        "XGBoost: monotone_constraints.",
    )


class HostRules(ColumnRules):
    """A host's rules for its own columns, with what it lets guests know of them."""

    publish: Names = Field((), description="Tell guests this column's name.")
    reasons: dict[str, ReasonText] = Field(
        {}, description="Per column, the text that guests get when it is a reason for a score."
    )


@lists_its_settings
class Params(ColumnRules):
    """The training settings, which the guest chooses. They cannot be changed once they are made.

    In a warm start or a refit, those not given are the model's own. `categorical` concerns the
    guest's columns. `ignore` and `monotone` also take a host's, as HOST.N or by a name that it
    publishes. Where a description says NAME=VALUE, give a dict.

    Parameters
    ----------
    {settings}

    Raises
    ------
    UnknownSetting
        If a name, an objective or a metric is misspelt, or is spelt as in another library. The
        message gives ours.
    InvalidArgument
        If a value is out of its range, or two settings do not go together.

    Examples
    --------
    >>> from hetero_boost import Params, UnknownSetting
    >>> params = Params(rounds=50, depth=4, monotone={"age": 1})
    >>> params.rounds, params.learning_rate
    (50, 0.3)
    >>> try:
    ...     Params(max_depth=4)
    ... except UnknownSetting as error:
    ...     print(error)
    max_depth: there is no such setting; it is called depth here
    """

    _taken_elsewhere: ClassVar[Mapping[str, str]] = {
        "workers": "Guest",
        "weight": "Guest.fit",
        "validation": "Guest.fit",
        "warm_start": "Guest.fit",
        "callbacks": "Guest.fit",
    }

    # Stored models and the digests that crash recovery compares depend on the order of the fields.
    rounds: int = Field(
        100,
        ge=1,
        le=MAX_ROUNDS,
        description="The boosting rounds to train, or to add in a warm start. "
        "XGBoost: n_estimators.",
    )
    depth: int = Field(
        5,
        ge=1,
        le=MAX_DEPTH,
        description="The most splits from a tree's root to a leaf. XGBoost: max_depth.",
    )
    bins: int = Field(
        32,
        ge=2,
        le=MAX_BINS,
        description="The most histogram bins for a column's values. XGBoost: max_bin.",
    )
    learning_rate: float = Field(
        0.3, gt=0, le=1, description="The factor that shrinks each tree's leaves. XGBoost: eta."
    )
    l2: float = Field(1.0, ge=0, description="The L2 penalty on leaf values. XGBoost: reg_lambda.")
    l1: float = Field(0.0, ge=0, description="The L1 penalty on leaf values. XGBoost: reg_alpha.")
    min_child_weight: float = Field(
        1.0, ge=0, description="The least sum of hessians on each side of a split, as in XGBoost."
    )
    min_gain: float = Field(
        0.0, ge=0, description="The least gain for which a node is split. XGBoost: gamma."
    )
    objective: ObjectiveName | None = Field(
        None,
        description="The loss. By default it follows from the labels. XGBoost: binary:logistic, "
        "multi:softprob, reg:squarederror, reg:pseudohubererror, count:poisson and reg:tweedie.",
    )
    positive: Annotated[str | None, BeforeValidator(_as_text)] = Field(
        None, description="Which of two labels is the positive class. By default 1, true or yes."
    )
    huber_delta: float = Field(
        1.0,
        gt=0,
        description="The error at which the pseudo-Huber loss turns linear. XGBoost: huber_slope.",
    )
    tweedie_power: float = Field(
        1.5,
        gt=1,
        lt=2,
        description="The variance power of the Tweedie loss. XGBoost: tweedie_variance_power.",
    )
    class_weight: Annotated[
        dict[str, Annotated[float, Field(gt=0, le=MAX_CLASS_WEIGHT)]] | Literal["balanced"],
        BeforeValidator(_as_numbers_by_name),
    ] = Field(
        {},
        description="LABEL=WEIGHT multiplies the weights of that class's rows, as XGBoost's "
        'scale_pos_weight does. "balanced" gives every class the same total weight.',
    )
    row_sample: float = Field(
        1.0,
        gt=0,
        le=1,
        description="The fraction of the rows that each tree is grown on. XGBoost: subsample.",
    )
    column_sample: float = Field(
        1.0,
        gt=0,
        le=1,
        description="The fraction of the columns that each tree may split on. "
        "XGBoost: colsample_bytree.",
    )
    guest_rounds: int = Field(
        0, ge=0, description="So many of the model's first rounds use the guest's columns alone."
    )
    seed: int = Field(
        0,
        ge=0,
        description="Chooses the samples and the holdout. It makes no key, and is never sent to a "
        "host. XGBoost: random_state.",
    )
    metrics: Annotated[tuple[MetricName, ...], BeforeValidator(as_list)] = Field(
        (),
        description="Record this metric each round. By default all that suit the objective. "
        "XGBoost: eval_metric.",
    )
    holdout: float = Field(
        0.0,
        ge=0,
        lt=1,
        description="Validate on this fraction of the customers, and train on the rest.",
    )
    holdout_by: str | None = Field(
        None,
        description="Which of several id columns names the customer, whose rows stay together.",
    )
    early_stopping_rounds: int = Field(
        0,
        ge=0,
        description="Stop when validation has not improved for so many rounds, as in XGBoost. "
        "With 0, never.",
    )
    early_stopping_watch: Literal["first", "all"] = Field(
        "first", description="Watch the first metric, or stop as soon as any one stalls."
    )
    tol: float = Field(
        0.0, ge=0, description="Stop when a round changes the training loss by less than this."
    )
    protocol: ProtocolName = Field(
        DEFAULT_PROTOCOL,
        description="How the parties train together. paillier and lattice show the guest sums of "
        "gradients, and give the same model; lattice is far faster. sealed shows nobody a sum, and "
        "takes one host. A host has to allow any but the default.",
    )
    hide_partitions: bool = Field(
        False,
        description="Never tell hosts which rows are in the same tree node. It is slower, and "
        f"allows a depth of at most {MAX_HIDDEN_DEPTH}.",
    )
    share_metrics: bool = Field(False, description="Tell hosts the final metrics.")
    min_matched: float = _MIN_MATCHED
    key_bits: int = Field(
        SECURE_KEY_BITS,
        ge=512,
        le=MAX_KEY_BITS,
        multiple_of=256,
        description="The length of the Paillier key that encrypts the gradients. The other "
        "protocols have no such key.",
    )
    insecure_key: bool = Field(
        False, description=f"Allow a key under {SECURE_KEY_BITS} bits, for tests only."
    )
    offset: Annotated[str | None, BeforeValidator(_none_if_empty)] = Field(
        None,
        description="A column of the guest's that is each row's raw score before the first tree, "
        "in training and in all scoring. No tree splits on it. XGBoost: base_margin.",
    )
    match_by: Names = Field(
        (),
        description="Match hosts' rows by this id column alone, so that several of the guest's "
        "rows can have the same row of a host's. Repeat it if a host's ids have several parts.",
    )
    validate_from: str | None = Field(
        None,
        description="COLUMN=VALUE: train on the rows before this date or month, and validate on "
        "the rest. No tree splits on the column. A later version does not inherit the cut-off.",
    )
    points: Annotated[PointsScale, AfterValidator(_none_if_empty)] = Field(
        None, description=_POINTS_HELP
    )
    reason_text: ReasonTexts = Field({}, description=_REASON_TEXT_HELP)

    @model_validator(mode="after")
    def _key_is_long_enough(self) -> Self:
        has_key = self.protocol == "paillier"
        if has_key and self.key_bits < SECURE_KEY_BITS and not self.insecure_key:
            raise ValueError(
                f"key_bits: a key under {SECURE_KEY_BITS} bits is not safe; "
                "for a test, allow it with `insecure_key`"
            )
        return self

    @model_validator(mode="after")
    def _can_be_hidden(self) -> Self:
        if self.hide_partitions and self.depth > MAX_HIDDEN_DEPTH:
            raise ValueError(f"depth: at most {MAX_HIDDEN_DEPTH} with hidden partitions")
        return self

    def over(self, stored: "Params") -> "Params":
        """Return these settings where they were given, and the `stored` ones elsewhere.

        Raises `InvalidArgument` if the two do not go together.

        >>> merged = Params(rounds=5).over(Params(rounds=50, depth=3))
        >>> merged.rounds, merged.depth
        (5, 3)
        """
        given = self.model_dump(exclude_unset=True)
        return Params(**(stored.model_dump() | given))


class TuneSettings(Settings):
    """How the guest cross-validates."""

    folds: int = Field(
        5, ge=2, le=MAX_FOLDS, description="How many parts the customers are dealt into."
    )
    trials: int | None = Field(
        None,
        ge=1,
        le=MAX_TRIALS,
        description="Try only so many of the combinations, drawn by the seed. By default all.",
    )


class EvaluateSettings(Settings):
    """How the guest scores a table, be it to predict or to back-test."""

    rounds: int | None = Field(
        None, ge=1, description="Use only the model's first rounds. XGBoost: iteration_range."
    )
    unmatched: Unmatched = Field(
        "empty",
        description="For rows that a host lacks: no score, an average over the hosts' branches, or "
        "the score of a model of our own columns alone.",
    )
    min_matched: float = _MIN_MATCHED


class ReasonSettings(Settings):
    """How the guest explains a score."""

    shap: bool = Field(
        False,
        description="Explain by exact SHAP values, and not by the row's path. Each host's policy "
        "must allow it. XGBoost: pred_contribs.",
    )
    reasons: int | None = Field(
        None, ge=1, le=MAX_REASONS, description="The most reasons for one row. By default 3."
    )
    reasons_towards: Annotated[str | None, BeforeValidator(_as_text)] = Field(
        None,
        description="Give only the reasons that pushed towards this label, or for amounts up or "
        "down. By default, those that pushed in the way that the row went.",
    )


class DisplaySettings(Settings):
    """What the guest shows beside a score, in place of what the model remembers."""

    points: PointsScale = Field(None, description=f"{_POINTS_HELP} By default as in training.")
    reason_text: ReasonTexts = Field({}, description=_REASON_TEXT_HELP)


class PredictSettings(DisplaySettings, ReasonSettings, EvaluateSettings):
    """How the guest scores a table, and what it returns beside the predictions."""

    raw: bool = Field(False, description="Add the raw scores. XGBoost: output_margin.")
    leaves: bool = Field(
        False, description="Add the leaf that each row reaches in each tree. XGBoost: pred_leaf."
    )
    explain: bool = Field(False, description="Add each column's contribution, and the top reasons.")

    @property
    def explains(self) -> bool:
        """Whether an explanation is asked for, by `explain` or by a setting that needs one."""
        return self.explain or self.shap or (self.reasons, self.reasons_towards) != (None, None)


class ComputeSettings(Settings):
    """Where a party, be it the guest or a host, does its arithmetic on ciphertexts."""

    workers: int | None = Field(
        None,
        ge=1,
        le=1024,
        description="The number of threads. By default one for each core. XGBoost: n_jobs.",
    )
    scheduler: str | None = Field(
        None, description="The address of this party's own Dask cluster, in place of threads."
    )
    scheduler_ca: Path | None = Field(None, description="For tls://, the cluster's authority.")
    scheduler_cert: Path | None = Field(None, description="For tls://, our certificate.")
    scheduler_key: Path | None = Field(None, description="For tls://, our key.")
    insecure_scheduler: bool = Field(False, description="Allow a cluster off loopback without TLS.")


class ConnectionSettings(Settings):
    """How long the guest waits for its hosts, and which of them it can do without."""

    timeout: float = Field(
        30, ge=1, le=3600, description="Seconds within which a dead or frozen party is noticed."
    )
    patience: float = Field(
        3600, ge=1, le=1e6, description="Seconds that a live party may take over one message."
    )
    retry_seconds: float = Field(
        300, ge=0, description="How long to keep trying a host service that is busy or was lost."
    )
    optional_host: Names = Field((), description="Training may go ahead without this host.")
    min_hosts: int = Field(1, ge=0, description="With optional hosts, the fewest hosts in all.")
    join_seconds: float = Field(
        60, gt=0, le=1e6, description="How long optional hosts have to join."
    )
