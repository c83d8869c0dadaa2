"""The subcommands that measure selection."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

import fitscape as fs
from fitscape.cli.shared import Family, Files, Resampling, Rows

if TYPE_CHECKING:
    from fitscape.display.result import Result

Scale = Literal["sd", "mean", "none"]
Errors = Literal["jackknife", "classical", "hc3", "bootstrap", "aster", "aster_fixed_traits"]
Place = Literal["within", "across"]
_ROWS, _RESAMPLING, _FILES = Rows(), Resampling(), Files()


def gradients(
    data: Path,
    /,
    *,
    fitness: str,
    traits: list[str],
    means: list[str] | None = None,
    scale: Scale = "sd",
    relative_fitness: Place = "within",
    standardize: Place = "within",
    gamma: Annotated[bool, Parameter(negative="--no-gamma")] = True,
    components: int | None = None,
    shrink: Literal["drop", "extension", "pls"] = "drop",
    ridge: float | None = None,
    canonical: bool = False,
    errors: Errors | None = None,
    rows: Rows = _ROWS,
    resampling: Resampling = _RESAMPLING,
    files: Files = _FILES,
) -> None:
    """Measure selection on traits: differentials, beta and gamma.

    Parameters
    ----------
    data
        A table with a row for each individual: CSV, TSV, text, Excel, Parquet or an R file.
    fitness
        Survival, a count or an amount: a column or an expression. Or a life history (.toml).
    traits
        Columns, expressions such as "log(mass)", or ranges such as beak..tail.
    means
        A column of lines or families, to measure selection on their means.
    scale
        What each trait is divided by.
    relative_fitness
        Whether mean fitness is taken within each group or across all.
    standardize
        Whether traits are scaled within each group or across all.
    gamma
        Whether to fit the quadratic model.
    components
        Regress on this many principal components, and project back to the traits.
    shrink
        Drop the later components, extend their eigenvalues, or use partial least squares.
    ridge
        Instead of components, add this to the variance of each standardised trait.
    canonical
        Give the canonical axes of gamma, tested by permutation (--replicates times).
    errors
        The kind of standard error: by default jackknife, or aster for a life history.
    """
    shared = asdict(rows) | asdict(resampling)
    if canonical and errors != "bootstrap":
        shared["replicates"] = None

    def analyse(file: object) -> "Result":
        result = fs.gradients(
            file,
            fitness,
            traits,
            means=means,
            scale=scale,
            relative_fitness=relative_fitness,
            standardize=standardize,
            gamma=gamma,
            components=components,
            shrink=shrink,
            ridge=ridge,
            errors=errors,
            **shared,
        )
        return result.canonical(**asdict(resampling)) if canonical else result

    files.run(data, analyse)


def episodes(
    data: Path,
    /,
    *,
    fitness: list[str],
    traits: list[str],
    cumulative: Annotated[bool | None, Parameter(negative="--no-cumulative")] = None,
    scale: Scale = "sd",
    errors: Literal["jackknife", "bootstrap"] = "jackknife",
    rows: Rows = _ROWS,
    resampling: Resampling = _RESAMPLING,
    files: Files = _FILES,
) -> None:
    """Split selection among episodes, such as survival, mating and fecundity.

    Parameters
    ----------
    data
        A table with a row for each individual.
    fitness
        A column for each episode, in order of time. Or a life history (.toml).
    traits
        Columns, expressions or ranges of columns.
    cumulative
        Whether the columns are running totals (mates, eggs) or multiply (mates, eggs per mate).
    scale
        What each trait is divided by.
    errors
        The kind of standard error.
    """
    options = asdict(rows) | asdict(resampling)
    options |= {"cumulative": cumulative, "scale": scale, "errors": errors}
    files.run(data, lambda file: fs.episodes(file, fitness, traits, **options))


def surface(
    data: Path,
    /,
    *,
    fitness: str,
    traits: list[str],
    shape: Literal["spline", "linear", "quadratic", "pursuit"] = "spline",
    family: Family | None = None,
    random: list[str] | None = None,
    knots: int | None = None,
    ridges: int = 1,
    rows: Rows = _ROWS,
    resampling: Resampling = _RESAMPLING,
    files: Files = _FILES,
) -> None:
    """Fit and draw a fitness surface, and give its gradients and its optimum.

    Parameters
    ----------
    data
        A table with a row for each individual.
    fitness
        Survival, a count or an amount: a column or an expression. Or a life history (.toml).
    traits
        Columns, expressions or ranges of columns.
    shape
        Pursuit is a curve along the combination of traits that matters most.
    family
        By default it is chosen from fitness, and a note says why.
    random
        Columns whose levels each get a random intercept.
    knots
        For each trait or ridge. By default there are few, and more if the curve needs them.
    ridges
        The number of combinations in pursuit.
    """
    options = asdict(rows) | asdict(resampling)
    options |= {"family": family, "random": random, "knots": knots, "ridges": ridges}
    files.run(data, lambda file: fs.surface(file, fitness, traits, shape, **options))


def back_project(
    loadings: Path,
    /,
    *,
    coefficients: list[float],
    std_errors: list[float] | None = None,
    kind: Literal["eigenvectors", "loadings", "rotated"] | None = None,
    scores: Literal["raw", "standardized"] | None = None,
    eigenvalues: list[float] | None = None,
    columns: list[str] | None = None,
    n: Annotated[int | None, Parameter(name="--n")] = None,
    files: Files = _FILES,
) -> None:
    """Turn published selection on principal components into selection on traits.

    Parameters
    ----------
    loadings
        A table with a row for each trait and a column for each component.
    coefficients
        The gradient on each component.
    std_errors
        Their standard errors.
    kind
        What the table holds. By default the table itself tells.
    scores
        Whether each score had its eigenvalue as variance (raw) or variance 1.
    eigenvalues
        Needed only for eigenvectors with standardized scores.
    columns
        The columns that hold the components, if the table has others.
    n
        The published sample size.
    """
    files.run(
        loadings,
        lambda file: fs.back_project(
            file,
            coefficients,
            std_errors,
            kind=kind,
            scores=scores,
            eigenvalues=eigenvalues,
            columns=columns,
            n=n,
        ),
    )
