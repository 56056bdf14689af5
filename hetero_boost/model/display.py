"""What the guest shows beside a score: points, and the texts of its own columns' reasons.

A model remembers both from training, and a call that scores may give others.
"""

from collections.abc import Mapping, Sequence

from hetero_boost.data.columns import find_columns
from hetero_boost.errors import InvalidArgument
from hetero_boost.model import Model
from hetero_boost.params import DisplaySettings, Params
from hetero_boost.share import Column


def check_display(params: Params, columns: Sequence[Column]) -> None:
    """Refuse points for a model that has no odds, and a text for a column that it lacks."""
    if params.points and params.objective != "binary":
        raise InvalidArgument(
            f"points: needs a model of two classes, and not the {params.objective} objective"
        )
    reason_texts(params.reason_text, columns)


def reason_texts(by_name: Mapping[str, str], columns: Sequence[Column]) -> dict[int, str]:
    """Return the texts by their columns' places in the guest's share. A later one wins."""
    names = [column.name for column in columns]
    texts = {}
    for name, text in by_name.items():
        [place] = find_columns(names, [name], "to give a reason text to")
        texts[place] = text
    return texts


def with_display(model: Model, settings: DisplaySettings) -> Model:
    """Return the model as if it had been trained with those of the settings that are given."""
    if settings.points is None and not settings.reason_text:
        return model
    changes = {
        "points": model.params.points if settings.points is None else settings.points or None,
        "reason_text": model.params.reason_text | settings.reason_text,
    }
    params = model.params.model_copy(update=changes)
    check_display(params, model.share.columns)
    own = None if model.own is None else with_display(model.own, settings)
    return model.model_copy(update={"params": params, "own": own})
