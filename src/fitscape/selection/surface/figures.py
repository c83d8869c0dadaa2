"""The figures of a fitness surface."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fitscape._arrays import Floats
from fitscape.display.forest import forest
from fitscape.display.result import Plot
from fitscape.display.style import COLOURS, FAINT, INK, MOST_PANELS, panels, say_if_cut, shortened
from fitscape.display.tidy import Block
from fitscape.engine.estimates import Estimates
from fitscape.models.figures import MOST_POINTS, class_means, residual_cloud, thinned
from fitscape.selection.surface.contours import contours, landscape_contours
from fitscape.selection.surface.gradients import Found
from fitscape.selection.surface.optimum import Parts
from fitscape.selection.surface.part import Part

_STEPS = 150


def plots(parts: Parts, found: Callable[[], Mapping[str | None, Found]]) -> dict[str, Plot]:
    first = next(iter(parts.values()))
    drawn = {"surface": main_plot(parts)}
    mapped = _is_mapped(parts)
    if mapped or first.solved.shape.ridges:
        drawn["slices"] = _slices_plot(parts)
    caption = "Directional gradients from the surface and from least squares, with 95% intervals."
    drawn["gradients"] = Plot(lambda: _gradients(parts, found()), caption)
    caption = (
        "The adaptive landscape: mean fitness if every individual shifted with the mean phenotype. "
        "The point marks the population."
    )
    drawn["landscape"] = Plot(partial(landscape_contours if mapped else _landscape, parts), caption)
    caption = "Pearson residuals. Large points are the mean ± SD of equal-sized classes."
    return drawn | {"residuals": Plot(partial(_residuals, parts), caption)}


def main_plot(parts: Parts) -> Plot:
    first = next(iter(parts.values()))
    if first.solved.shape.ridges:
        caption = f"Expected fitness along each ridge, with its 95% band{_held(first)}. {_DATA}"
        return Plot(partial(_ridges, parts), caption)
    if not _is_mapped(parts):
        return _slices_plot(parts)
    dots = (
        "Filled points survived, and open ones died"
        if first.observed.family == "binomial"
        else "Points are individuals"
    )
    caption = f"Expected fitness{_held(first)}, drawn only where there are individuals. {dots}."
    if any(part.likely_peaks for part in parts.values()):
        caption += " A cross marks a peak that most plausible surfaces have."
    return Plot(partial(contours, parts), caption)


def _is_mapped(parts: Parts) -> bool:
    """Contours need two traits that both vary finely."""
    return all(len(part.coarse) == 2 and not part.coarse.any() for part in parts.values())


_DATA = "Small marks are individuals, and large points the mean ± SE of equal-sized classes."


def _held(part: Part) -> str:
    held = ["covariates at their means"] * len(part.population.covariate_names[:1])
    held += ["random effects at zero"] * bool(part.observed.random)
    return f", with {' and '.join(held)}" * bool(held)


def _slices_plot(parts: Parts) -> Plot:
    first = next(iter(parts.values()))
    caption = f"Expected fitness and its 95% band{_held(first)}. {_DATA}"
    if len(first.population.traits) > 1:
        caption = (
            f"Expected fitness and its 95% band along each trait, with the others at their means"
            f"{_held(first).replace(', with', ', and')}. Ticks are individuals."
        )
    return Plot(partial(_slices, parts), caption)


def _by_trait(parts: Parts, draw: Callable[[Axes, Part, int], None], label: str) -> Figure:
    """A panel for each group and trait."""
    traits = next(iter(parts.values())).population.traits
    cells = [(name, part, j) for name, part in parts.items() for j in range(len(traits))]
    count, cells = len(cells), cells[:MOST_PANELS]
    across = (
        len(traits)
        if len(parts) > 1 and 1 < len(traits) < 5
        else 4
        if len(cells) in (4, 7, 8) or len(cells) > 9
        else 3
    )
    height = 2.7 if len(cells) < 3 else 1.9
    figure, axes = panels(len(cells), across=across, height=height, share_y=True)
    say_if_cut(figure, count)
    for panel, (name, part, j) in zip(axes, cells, strict=True):
        draw(panel, part, j)
        panel.set_xlabel(shortened(traits[j], 28))
        panel.set_title(shortened(name or "", 26))
    _label_fitness(figure, axes, label)
    return figure


def _label_fitness(figure: Figure, axes: list[Axes], label: str) -> None:
    if len(axes) == 1:
        axes[0].set_ylabel(label)
    else:
        figure.supylabel(label)


def _slices(parts: Parts) -> Figure:
    def draw(panel: Axes, part: Part, j: int) -> None:
        z, (means, sds) = part.observed.points.z, part.scale
        t = np.linspace(z[j].min(), z[j].max(), _STEPS)
        curve = part.predict(part.typical(np.outer(np.eye(len(z))[j], t)))
        _curve(panel, means[j] + sds[j] * t, curve, part.population.x[:, j], part, len(z) == 1)

    return _by_trait(parts, draw, next(iter(parts.values())).label)


def _ridges(parts: Parts) -> Figure:
    cells = [(k, part, m) for k, part in parts.items() for m in range(part.solved.shape.ridges)]
    count, cells = 2 * len(cells), cells[: MOST_PANELS // 2]
    traits = cells[0][1].population.traits
    figure, axes = panels(2 * len(cells), across=2, height=max(2.5, 0.15 * len(traits) + 0.6))
    say_if_cut(figure, count)
    for left, right, (name, part, m) in zip(axes[::2], axes[1::2], cells, strict=True):
        shape = part.solved.shape
        lines, score = shape.lines[: shape.ridges], shape.lines[m] @ part.observed.points.z
        t = np.linspace(score.min(), score.max(), _STEPS)
        curve = part.predict(part.typical(np.outer(np.linalg.pinv(lines)[:, m], t)))
        _curve(left, t, curve, score, part, shape.ridges == 1)
        ridge = f"ridge {m + 1}" if shape.ridges > 1 else "the ridge"
        left.set(xlabel=f"Score on {ridge}", ylabel=part.label, title=shortened(name or "", 30))
        right.barh(range(len(traits)), lines[m], 0.6, color=COLOURS[0])
        right.set_yticks(range(len(traits)), [shortened(trait, 22) for trait in traits])
        right.axvline(0, color=FAINT, linewidth=0.8)
        right.set(xlabel=f"Weight in {ridge}, for each SD", ylim=(len(traits) - 0.5, -0.5))
    return figure


def _curve(panel: Axes, t: Floats, e: Estimates, x: Floats, part: Part, with_data: bool) -> None:
    W, is_survival = part.population.W, part.observed.family == "binomial"
    shown = np.argsort(x, kind="stable")[thinned(len(x), MOST_POINTS)]
    alpha = float(np.clip(8 / np.sqrt(len(shown)), 0.15, 0.6))
    marks: dict[str, Any] = {"color": "#555555", "alpha": alpha, "linestyle": "none", "zorder": 1}
    if not with_data:
        panel.plot(
            x[shown], 0 * shown, "|", ms=7, mew=0.5, transform=panel.get_xaxis_transform(), **marks
        )
    else:
        style: dict[str, Any] = (
            {"marker": "|", "ms": 5, "mew": 0.5}
            if is_survival
            else {"marker": ".", "ms": 3.5, "mew": 0}
        )
        panel.plot(x[shown], W[shown] + is_survival * (0.07 * W[shown] - 0.035), **marks, **style)
        middle, mean, error = class_means(x, W)
        panel.errorbar(middle, mean, error, fmt="o", color=INK, ms=3.2, lw=0.8, zorder=4)
    panel.fill_between(t, e.lower, e.upper, color=COLOURS[0], alpha=0.22, linewidth=0, zorder=2)
    panel.plot(t, e.value, color=COLOURS[0], linewidth=1.6, zorder=3)
    if not is_survival:
        # Where the data run out a band can have no end, and would flatten the rest.
        top = max(1.1 * W.max() * with_data, 1.6 * np.nanmax(e.value[np.isfinite(e.value)]))
        panel.dataLim.y1 = min(panel.dataLim.y1, top)


def _landscape(parts: Parts) -> Figure:
    def draw(panel: Axes, part: Part, j: int) -> None:
        t, (means, sds) = np.linspace(-1, 1, 21), part.scale
        e = part.landscape(np.outer(np.eye(len(means))[j], t), part.some_rows)
        panel.fill_between(
            means[j] + sds[j] * t, e.lower, e.upper, color=COLOURS[0], alpha=0.22, lw=0
        )
        panel.plot(means[j] + sds[j] * t, e.value, color=COLOURS[0])
        panel.plot(means[j], e.value[len(t) // 2], "o", color=INK)

    figure = _by_trait(parts, draw, "Mean fitness")
    for panel in figure.axes:
        panel.set_xlabel(f"Mean {panel.get_xlabel()}")
    return figure


def _gradients(parts: Parts, found: Mapping[str | None, Found]) -> Figure:
    traits = next(iter(parts.values())).population.traits
    ours = [Block("beta", traits, name, found[name].estimates["beta"]) for name in parts]
    theirs = [Block("beta", traits, k, p.least_squares.estimates["beta"]) for k, p in parts.items()]
    if None not in parts:
        figure = forest({"β from the surface": ours, "β from least squares": theirs})
        for panel in figure.axes[1:] if len(parts) <= len(COLOURS) else ():
            panel.sharex(figure.axes[0])
            panel.autoscale(axis="x")
        return figure
    both = [
        Block("beta", traits, k, own[0].estimates)
        for k, own in (("surface", ours), ("least squares", theirs))
    ]
    return forest({"Gradient β\n(relative fitness per SD)": both})


def _residuals(parts: Parts) -> Figure:
    figure, axes = panels(min(len(parts), MOST_PANELS), height=2.4)
    say_if_cut(figure, len(parts))
    for panel, (name, part) in zip(axes, parts.items(), strict=False):
        residual_cloud(panel, part.solved.fitted, part.solved.residuals)
        panel.set(xlabel="Expected fitness", title=shortened(name or "", 26))
    _label_fitness(figure, axes, "Pearson residual")
    return figure
