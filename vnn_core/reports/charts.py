"""The geometry of a line chart, on a plot area of WIDTH x HEIGHT. A template draws it."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

WIDTH, HEIGHT = 400, 200
MOST_POINTS = 200

Series = Sequence[tuple[float, float]]


class Chart(NamedTuple):
    title: str
    x_name: str
    x_ticks: dict[str, float]  # text -> position
    y_ticks: dict[str, float]
    lines: dict[str, str]  # name -> the points of an SVG polyline


def line_chart(title: str, x_name: str, series: Mapping[str, Series]) -> Chart | None:
    """None if there is nothing to draw."""
    arrays = {name: np.array(points, float).reshape(-1, 2) for name, points in series.items()}
    arrays = {name: kept for name, a in arrays.items() if len(kept := a[np.isfinite(a).all(1)])}
    if not arrays:
        return None
    xs, ys = np.vstack(list(arrays.values())).T
    x_ticks, y_ticks = _ticks(xs, whole=x_name == "epoch"), _ticks(ys)

    def place(values: np.ndarray, ticks: np.ndarray, length: int) -> np.ndarray:
        return np.round(length * (values - ticks[0]) / (ticks[-1] - ticks[0]), 1)

    def labelled(ticks: np.ndarray, positions: np.ndarray) -> dict[str, float]:
        return {f"{tick:.4g}": at for tick, at in zip(ticks, positions.tolist(), strict=True)}

    lines = {}
    for name, points in arrays.items():
        x, y = points[np.linspace(0, len(points) - 1, min(len(points), MOST_POINTS), dtype=int)].T
        placed = zip(place(x, x_ticks, WIDTH), HEIGHT - place(y, y_ticks, HEIGHT), strict=True)
        lines[name] = " ".join(f"{x:g},{y:g}" for x, y in placed)
    return Chart(
        title,
        x_name,
        labelled(x_ticks, place(x_ticks, x_ticks, WIDTH)),
        labelled(y_ticks, HEIGHT - place(y_ticks, y_ticks, HEIGHT)),
        lines,
    )


def _ticks(values: np.ndarray, whole: bool = False) -> np.ndarray:
    """Round numbers, evenly spaced, that enclose the values."""
    high = round(values.max(), 6)
    low = min(values.min(), high - (1 if whole else 0.05))
    power = 10.0 ** math.floor(math.log10((high - low) / 6))
    step = next(power * n for n in (1, 2, 5, 10) if power * n * 6 >= high - low)
    step = max(step, 1) if whole else step
    return step * np.arange(math.floor(low / step + 1e-6), math.ceil(high / step - 1e-6) + 1)
