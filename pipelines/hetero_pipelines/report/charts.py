"""Draws the report's charts from a version's summary, as SVG images that sit inside the page.

This runs at the guest. A chart holds numbers and fixed words, and none of a user's text.

A band is about a tenth of the rows, ranked by prediction.
"""

import base64
import io
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

_BLUE = "#0b6bcb"
_ORANGE = "#d9730d"
_GREY = "#8a949e"
_SIZE_IN_INCHES = (3.3, 2.7)
_LEARNING_CURVES = 2  # for the first so many metrics
_MAX_MARKED_ROUNDS = 20  # a longer curve is a plain line


@dataclass(frozen=True)
class Chart:
    """One figure of the report."""

    title: str
    caption: str
    image: str  # a data URL


def metric_name(name: str) -> str:
    """Return a metric's name as the report prints it, such as `AUC` or `log loss`."""
    return (
        name.upper()
        if name in ("auc", "ks", "rmse", "mae")
        else name.replace("logloss", "log loss")
    )


def learning_charts(summary: Mapping[str, Any]) -> list[Chart]:
    """Return the learning curves of the job's first metrics.

    A sealed job has measured no metric of its training rows. It has the loss, if that was opened.
    """
    histories = summary["metrics"]
    if not histories["train"] and summary["loss"]:
        histories = histories | {"train": {"loss": summary["loss"]}}
    metrics = list(histories["train"])[:_LEARNING_CURVES]
    return [_learning_curve(summary, histories, metric) for metric in metrics]


def _learning_curve(summary: Mapping[str, Any], histories: Mapping[str, Any], metric: str) -> Chart:
    """Draw one metric after each round, on the training rows and on any held-out ones."""
    axes = _new_axes("round", metric_name(metric))
    for table, label, colour in (("train", "training", _BLUE), ("validation", "held out", _ORANGE)):
        history = histories[table]
        if metric in history:
            values = np.array(history[metric], float)
            rounds = summary["start_round"] + 1 + np.arange(len(values))
            style = "-" if len(values) > _MAX_MARKED_ROUNDS else ".-"
            axes.plot(rounds, values, style, color=colour, label=label)
    last_round_trained = rounds[-1]
    if summary["rounds"] < last_round_trained:  # early stopping dropped the rest
        axes.axvline(summary["rounds"], color=_GREY, linestyle=":", label="kept")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.legend(frameon=False)
    return _finish(axes, f"Learning curve: {metric_name(metric)}", "After each round of this job.")


def quality_charts(assessment: Mapping[str, Any], *, binary: bool) -> list[Chart]:
    """Return every chart of the model's quality for which a summary's assessment has the data."""
    charts = []
    if "roc" in assessment:
        charts += [_roc(assessment), _ks(assessment), _lift(assessment["bands"])]
    if "residuals" in assessment:
        charts.append(_residuals(assessment["residuals"]))
    if assessment.get("bands"):
        charts.append(_calibration(assessment["bands"], binary=binary))
    return charts


def _roc(assessment: Mapping[str, Any]) -> Chart:
    """Draw the ROC curve: the true positive rate against the false positive rate."""
    axes = _new_axes("negatives flagged", "positives caught")
    _show_as_percent(axes.xaxis, axes.yaxis)
    axes.plot([0, 1], [0, 1], color=_GREY, linestyle=":")
    axes.plot(assessment["roc"]["false"], assessment["roc"]["true"], color=_BLUE)
    auc = assessment["metrics"]["auc"]
    return _finish(axes, "ROC", f"AUC {auc:.3f}. The dotted line is chance.")


def _ks(assessment: Mapping[str, Any]) -> Chart:
    """Draw how much of each class is flagged as the cut-off falls, and mark the widest gap.

    That gap is the Kolmogorov-Smirnov statistic.
    """
    false_rate = np.array(assessment["roc"]["false"])  # [cut-off]
    true_rate = np.array(assessment["roc"]["true"])
    positives = _fraction_of_positives(assessment["bands"])
    flagged = positives * true_rate + (1 - positives) * false_rate  # of all rows
    widest = np.abs(true_rate - false_rate).argmax()

    axes = _new_axes("rows, highest score first", "share flagged")
    _show_as_percent(axes.xaxis, axes.yaxis)
    axes.plot(flagged, true_rate, color=_BLUE, label="positives")
    axes.plot(flagged, false_rate, color=_ORANGE, label="negatives")
    axes.vlines(flagged[widest], false_rate[widest], true_rate[widest], _GREY, ":")
    axes.legend(frameon=False, loc="lower right")
    ks = assessment["metrics"]["ks"]
    return _finish(axes, "KS", f"The widest gap between the classes is {ks:.3f}.")


def _lift(bands: Mapping[str, Any]) -> Chart:
    """Draw each band of scores' rate of positives, as a multiple of the rate in all rows."""
    widths = np.array(bands["share"])  # [band]: its fraction of the rows, highest scores first
    lifts = np.array(bands["observed"]) / _fraction_of_positives(bands)
    axes = _new_axes("rows, highest score first", "lift")
    _show_as_percent(axes.xaxis)
    left_edges = np.cumsum(widths) - widths
    axes.bar(left_edges, lifts, widths, align="edge", color=_BLUE, edgecolor="white")
    axes.axhline(1, color=_GREY, linestyle=":")
    caption = f"The top {widths[0]:.0%} have {lifts[0]:.1f} times their share of positives."
    return _finish(axes, "Lift", caption)


def _fraction_of_positives(bands: Mapping[str, Any]) -> float:
    """Return the rate of positives in all rows, from each band's rate and fraction of the rows."""
    return float(np.array(bands["share"]) @ np.array(bands["observed"]))


def _residuals(histogram: Mapping[str, Any]) -> Chart:
    """Draw the histogram of a regression's errors."""
    axes = _new_axes("actual minus predicted", "weight" if "weights" in histogram else "rows")
    axes.stairs(
        histogram.get("weights", histogram["counts"]), histogram["edges"], fill=True, color=_BLUE
    )
    axes.axvline(0, color=_GREY, linestyle=":")
    return _finish(axes, "Residuals", "Errors should be small, and centred on zero.")


def _calibration(bands: Mapping[str, Any], *, binary: bool) -> Chart:
    """Draw each band of scores' mean label against its mean prediction."""
    quantity = "share of positives" if binary else "mean"
    axes = _new_axes(f"predicted {quantity}", f"actual {quantity}")
    anchor = bands["predicted"][0]  # near the data, since the axes stretch to include it
    axes.axline((anchor, anchor), slope=1, color=_GREY, linestyle=":")
    axes.plot(bands["predicted"], bands["observed"], "o-", color=_BLUE)
    caption = "Tenths of the rows. On the dotted line, predictions are right on average."
    return _finish(axes, "Calibration", caption)


def _new_axes(x_label: str, y_label: str) -> Axes:
    """Return empty axes on a figure of their own, which needs neither pyplot nor a display."""
    axes = Figure(_SIZE_IN_INCHES, layout="constrained").subplots()
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _show_as_percent(*sides: Axis) -> None:
    """Label the ticks of each axis, which runs from 0 to 1, in whole percent."""
    for side in sides:
        side.set_major_formatter(PercentFormatter(xmax=1, decimals=0))


def _finish(axes: Axes, title: str, caption: str) -> Chart:
    """Return what was drawn on the axes as a chart, with its image in a data URL."""
    figure = axes.get_figure(root=True)
    assert figure is not None
    image = io.BytesIO()
    figure.savefig(image, format="svg", metadata={"Date": None})
    encoded = base64.b64encode(image.getvalue()).decode()
    return Chart(title, caption, f"data:image/svg+xml;base64,{encoded}")
