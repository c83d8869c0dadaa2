"""The subcommand that compares selection among groups."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import fitscape as fs
from fitscape.cli.shared import Family, Files, Resampling, UngroupedRows

_ROWS, _RESAMPLING, _FILES = UngroupedRows(), Resampling(), Files()


def heterogeneity(
    data: Path,
    /,
    *,
    fitness: str,
    trait: Annotated[list[str], Parameter(alias="--traits")],
    group: list[str],
    family: Family | None = None,
    random: list[str] | None = None,
    environment: str | None = None,
    df: int = 6,
    degree: int = 2,
    windows: int = 7,
    folds: str = "10",
    rows: UngroupedRows = _ROWS,
    resampling: Resampling = _RESAMPLING,
    files: Files = _FILES,
) -> None:
    """Ask whether selection differs among populations or years.

    Parameters
    ----------
    data
        A table with a row for each individual.
    fitness
        Survival, a count or an amount: a column or an expression. Or a life history (.toml).
    trait
        One trait, whose fitness function is a spline; or several, for a quadratic surface.
    group
        The column, or columns, of populations or years.
    family
        By default it is chosen from fitness, and a note says why.
    random
        Further columns whose levels each get a random intercept.
    environment
        A number for each group, such as temperature: does selection track it?
    df
        The number of B-splines.
    degree
        Their degree.
    windows
        The number of steps, each with an equal share of the rows.
    folds
        For cross-validation: their number, or a column that assigns them.
    """
    options = asdict(rows) | asdict(resampling)
    options |= {"family": family, "random": random, "environment": environment, "df": df}
    options |= {"degree": degree, "windows": windows}
    options["folds"] = int(folds) if folds.isdecimal() else folds
    files.run(data, lambda file: fs.heterogeneity(file, fitness, trait, group, **options))
