"""The report's charts, as images inside the page. They hold numbers, and none of a user's text."""

import base64
import io
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

_BLUE, _ORANGE, _GREY = "#0b6bcb", "#d9730d", "#8a949e"


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    image: str  # a data URL


def metric_name(name: str) -> str:
    return name.upper() if name in ("auc", "ks", "rmse", "mae") else name.replace("loss", " loss")


def learning(summary: Mapping[str, Any]) -> list[Chart]:
    train, validation = summary["metrics"]["train"], summary["metrics"]["validation"]
    charts = []
    for name in list(train)[:2]:
        axes = _axes("round", metric_name(name))
        for label, history, colour in (
            ("training", train, _BLUE),
            ("held out", validation, _ORANGE),
        ):
            if name in history:
                values = np.array(history[name], float)
                rounds = summary["start_round"] + 1 + np.arange(len(values))
                axes.plot(rounds, values, "-" if len(values) > 20 else ".-", c=colour, label=label)
        if summary["rounds"] < rounds[-1]:
            axes.axvline(summary["rounds"], c=_GREY, ls=":", label="kept")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.legend(frameon=False)
        charts.append(
            _chart(axes, f"Learning curve: {metric_name(name)}", "After each round of this job.")
        )
    return charts


def quality(assessment: Mapping[str, Any], *, binary: bool) -> list[Chart]:
    charts = list(_ranking(assessment)) if "roc" in assessment else []
    if "residuals" in assessment:
        axes, bars = _axes("actual minus predicted", "rows"), assessment["residuals"]
        axes.stairs(bars["counts"], bars["edges"], fill=True, color=_BLUE)
        axes.axvline(0, c=_GREY, ls=":")
        charts.append(_chart(axes, "Residuals", "Errors should be small, and centred on zero."))
    if bands := assessment.get("bands"):
        what = "share of positives" if binary else "mean"
        axes = _axes(f"predicted {what}", f"actual {what}")
        axes.axline((bands["predicted"][0],) * 2, slope=1, c=_GREY, ls=":")
        axes.plot(bands["predicted"], bands["observed"], "o-", c=_BLUE)
        caption = "Tenths of the rows. On the dotted line, predictions are right on average."
        charts.append(_chart(axes, "Calibration", caption))
    return charts


def _ranking(assessment: Mapping[str, Any]) -> Iterator[Chart]:
    false, true = (np.array(assessment["roc"][side]) for side in ("false", "true"))
    axes = _axes("negatives flagged", "positives caught", shares="xy")
    axes.plot([0, 1], [0, 1], c=_GREY, ls=":")
    axes.plot(false, true, c=_BLUE)
    yield _chart(axes, "ROC", f"AUC {assessment['metrics']['auc']:.3f}. The dotted line is chance.")

    share, observed = (np.array(assessment["bands"][name]) for name in ("share", "observed"))
    rate = share @ observed
    flagged, widest = rate * true + (1 - rate) * false, np.abs(true - false).argmax()
    axes = _axes("rows, highest score first", "share flagged", shares="xy")
    axes.plot(flagged, true, c=_BLUE, label="positives")
    axes.plot(flagged, false, c=_ORANGE, label="negatives")
    axes.vlines(flagged[widest], false[widest], true[widest], _GREY, ":")
    axes.legend(frameon=False, loc="lower right")
    yield _chart(
        axes, "KS", f"The widest gap between the classes is {assessment['metrics']['ks']:.3f}."
    )

    axes = _axes("rows, highest score first", "lift", shares="x")
    axes.bar(
        np.cumsum(share) - share, observed / rate, share, align="edge", color=_BLUE, ec="white"
    )
    axes.axhline(1, c=_GREY, ls=":")
    caption = (
        f"The top {share[0]:.0%} have {observed[0] / rate:.1f} times their share of positives."
    )
    yield _chart(axes, "Lift", caption)


def _axes(x: str, y: str, shares: str = "") -> Axes:
    axes = Figure((3.3, 2.7), layout="constrained").subplots()
    axes.set(xlabel=x, ylabel=y)
    axes.spines[["top", "right"]].set_visible(False)
    for name in shares:
        getattr(axes, f"{name}axis").set_major_formatter(PercentFormatter(1, 0))
    return axes


def _chart(axes: Axes, title: str, caption: str) -> Chart:
    image, figure = io.BytesIO(), axes.get_figure(root=True)
    assert figure is not None
    figure.savefig(image, format="svg", metadata={"Date": None})
    return Chart(
        title, caption, "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
    )
