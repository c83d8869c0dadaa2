"""The result of Gradients.canonical."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fitscape._arrays import Floats
from fitscape.display.account import Account, Grid, Row, beside, figure, p_is, probability
from fitscape.display.result import Plot, Result
from fitscape.display.tidy import MOST_ROWS, Block
from fitscape.engine.estimates import Estimates
from fitscape.selection.describing import sentence
from fitscape.selection.gradients.methods import methods
from fitscape.selection.gradients.selection import Findings
from fitscape.tables.wording import listed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PANELS = 12
_NULLS = {
    "signs": "gave random signs to the residuals of the linear model",
    "residuals": "shuffled the residuals of the linear model",
    "fitness": "shuffled fitness",
}


@dataclass(frozen=True, eq=False)
class Axes:
    eigenvalues: Estimates
    std_errors: Floats
    """From refitting on the axes as if they were known, and so too small for tests."""
    M: Floats
    theta: Estimates
    variances: Floats
    null_means: Floats
    null_range: Floats

    @property
    def names(self) -> list[str]:
        return [f"m{i + 1}" for i in range(len(self.variances))]


@dataclass(frozen=True, repr=False, eq=False)
class Canonical(Result):
    """The axes of gamma. With groups, the attributes are for the common gamma."""

    _findings: Findings
    _axes: dict[str | None, Axes]
    _replicates: int
    _shuffle: str
    _seed: int

    @property
    def _main(self) -> Axes:
        return self._axes[self._findings.name]

    @property
    def eigenvalues(self) -> "pd.Series[float]":
        """The curvature along each axis, from most upward to most downward."""
        return self.table["eigenvalue"]

    @property
    def axes(self) -> pd.DataFrame:
        """Unit columns, with their largest element positive."""
        traits = list(self._findings.study.request.traits)
        return pd.DataFrame(self._main.M, traits, self._main.names, copy=True)

    @property
    def table(self) -> pd.DataFrame:
        """For each axis: eigenvalue, p_value, null_mean, theta, variance and naive_std_error."""
        axes = self._main
        columns = {
            "eigenvalue": axes.eigenvalues.value,
            "p_value": axes.eigenvalues.p_value,
            "null_mean": axes.null_means,
            "theta": axes.theta.value,
            "variance": axes.variances,
            "naive_std_error": axes.std_errors,
        }
        return pd.DataFrame(columns, axes.names, copy=True)

    def _blocks(self) -> Iterator[Block]:
        traits = self._findings.study.request.traits
        for group, axes in self._axes.items():
            eigenvalues = replace(axes.eigenvalues, std_error=axes.std_errors)
            yield Block("eigenvalue", axes.names, group, eigenvalues)
            yield Block("null_eigenvalue", axes.names, group, _null(axes))
            yield Block("theta", axes.names, group, axes.theta)
            yield Block("variance", axes.names, group, Estimates.bare(axes.variances))
            terms = [f"{name}:{trait}" for name in axes.names for trait in traits]
            yield Block("loading", terms, group, Estimates.bare(axes.M.T.ravel()))

    def _account(self) -> Account:
        study, grouped = self._findings.study, bool(self._findings.groups)
        values, loadings = [], []
        for group, axes in self._axes.items():
            label = [group or "common"] * grouped
            for i, name in enumerate(axes.names):
                p, error = axes.eigenvalues.p_value[i], axes.std_errors[i]
                cells = [beside(x[i], error) for x in (axes.eigenvalues.value, axes.null_means)]
                theta = [
                    beside(x[i], axes.theta.std_error[i])
                    for x in (axes.theta.value, axes.theta.std_error)
                ]
                cells += [probability(p), *theta, figure(axes.variances[i])]
                values.append(Row([*label, name, *cells], stressed=p < 0.05))
            for trait, row in zip(study.request.traits[:MOST_ROWS], axes.M, strict=False):
                loadings.append(Row([*label, trait, *(f"{x:.3f}" for x in row)]))
        by = [study.by] * grouped
        tables = [
            Grid(
                "Curvature along each axis",
                [*by, "Axis", "Eigenvalue", "Null mean", "p", "Theta", "SE", "Variance"],
                values,
                "The null mean is what sampling alone gives an eigenvalue of this rank. Theta is "
                "directional selection along the axis, and the variance is that of the "
                "standardised traits along it.",
                len(by) + 1,
            ),
            Grid(
                "The axes",
                [*by, "Trait", *self._main.names],
                loadings,
                "Each column has unit length.",
                len(by) + 1,
                brief=len(self._main.names) <= 10,
            ),
        ]
        groups = len(self._findings.groups) and len(self._findings.overall.target.sizes)
        return Account(
            "Canonical axes of nonlinear selection",
            study.subtitle(self.n, groups),
            [sentence("over all groups, " * grouped + self._verdict())],
            tables,
            f"{methods(self._findings)} We diagonalised γ (Phillips and Arnold 1989). To test its "
            f"eigenvalues we {_NULLS[self._shuffle]} {self._replicates:,} times (random seed "
            f"{self._seed}), estimated and diagonalised γ again each time, and compared the F "
            "statistics of eigenvalues of the same rank (Reynolds et al. 2010).",
        )

    def _verdict(self) -> str:
        axes, traits = self._main, self._findings.study.request.traits
        found = []
        for i in np.flatnonzero(axes.eigenvalues.p_value < 0.05):
            value, weights = axes.eigenvalues.value[i], np.abs(axes.M[:, i])
            leading = [
                traits[j] for j in np.argsort(-weights)[:3] if weights[j] > 0.6 * weights.max()
            ]
            found.append(
                f"{'upwards' if value > 0 else 'downwards'} along {axes.names[i]}, which is mostly "
                f"{listed(leading)} (eigenvalue {beside(value, axes.std_errors[i])}, "
                f"{p_is(axes.eigenvalues.p_value[i])})"
            )
        if not found:
            return "fitness curves no more along any axis than sampling alone would make it"
        return f"fitness curves {'; and '.join(found)}"

    def _plots(self) -> Mapping[str, Plot]:
        caption = (
            "Eigenvalues of γ (points; filled if p < 0.05), beside the mean and the central 95% "
            "of those of the same rank when fitness has no curvature (grey). The test also weighs "
            "each by its error, so a filled point can lie within the grey."
        )
        return {"eigenvalues": Plot(self._draw, caption)}

    def _draw(self) -> "Figure":
        from fitscape.display.style import COLOURS, FAINT, panels, shortened

        drawn = list(self._axes.items())
        drawn = [*drawn[:-1][: _MOST_PANELS - 1], drawn[-1]]
        figure, boxes = panels(len(drawn), height=2.5, share_y=True)
        for panel, (group, axes) in zip(boxes, drawn, strict=True):
            x, (low, high) = np.arange(len(axes.names)), axes.null_range
            panel.bar(x, high - low, 0.5, low, color="#e3e5e8")
            panel.use_sticky_edges = False
            panel.hlines(axes.null_means, x - 0.25, x + 0.25, color=FAINT)
            panel.axhline(0, color=FAINT, linewidth=0.8, zorder=0)
            fills = np.where(axes.eigenvalues.p_value < 0.05, COLOURS[0], "white")
            panel.scatter(x, axes.eigenvalues.value, 28, fills, edgecolors=COLOURS[0], zorder=3)
            step = 1 + len(x) // 10
            panel.set_xticks(x[::step], axes.names[::step])
            panel.set_xlabel("Canonical axis")
            if len(drawn) > 1:
                panel.set_title(shortened(group or "common", 30))
        figure.supylabel(f"Eigenvalue (relative fitness per {self._findings.study.unit}²)")
        return figure


def _null(axes: Axes) -> Estimates:
    return replace(
        Estimates.bare(axes.null_means), lower=axes.null_range[0], upper=axes.null_range[1]
    )
