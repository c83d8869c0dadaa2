"""The subcommand for power."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter, Token

import fitscape as fs
from fitscape.cli.shared import Resampling, finish
from fitscape.tables.errors import OptionError


def _texts(_: object, tokens: Sequence[Token]) -> list[str]:
    """Cyclopts would describe a flag with no value by its own types."""
    if not all(token.value for token in tokens):
        raise OptionError(f"{tokens[0].keyword} needs a value, such as a number, true or false.")
    return [token.value for token in tokens]


def power(
    study: str,
    /,
    *,
    replicates: int = 1000,
    alpha: float = 0.05,
    seed: int = Resampling.seed,
    n_jobs: int | None = None,
    checkpoint: Path | None = None,
    scheduler: str | None = None,
    out: list[Path] | None = None,
    figure: str | None = None,
    **design: Annotated[list[str], Parameter(name="--KEYWORD", converter=_texts)],
) -> None:
    """Find a planned study's power, bias and coverage, by simulating it.

    For example: fitscape power gradients --individuals 100 200 400 --beta 0.1 0.2

    Parameters
    ----------
    study
        The kind of study, named like its subcommand: gradients, mixed, aster and so on.
    replicates
        The number of simulated studies for each combination.
    alpha
        The level of the tests.
    seed
        Fixes everything random.
    n_jobs
        Cores to use; by default all of them, on long work.
    checkpoint
        A file that keeps the replicates as they finish. Repeat the command to resume from it.
    scheduler
        The address of a Dask scheduler, whose workers are to do the work.
    out
        Files to write: report (.html), table (.csv, .xlsx, .json), figure (.png, .svg, .pdf).
    figure
        Which figure to write: power, bias or coverage.
    design
        Any keyword of that kind of study; one that it lacks lists them all. Spaces separate values
        to compare, and commas the parts of one value: --beta 0.1,0 0.3,0.
    """
    from fitscape.planning.power.grid import Several
    from fitscape.tables.options import one_of

    if figure is not None:
        one_of("figure", figure, ("power", "bias", "coverage"))
    if "study" in design:
        raise OptionError("The study takes no flag. Write it first: fitscape power gradients.")
    given: dict[str, Any] = {"replicates": replicates, "alpha": alpha, "seed": seed}
    given |= {"n_jobs": n_jobs, "checkpoint": checkpoint, "scheduler": scheduler}
    for flag, texts in design.items():
        keyword = flag.replace("-", "_")
        if all("=" in text for text in texts):
            entries = given[keyword] = {}
            for entry, _, text in (text.rpartition("=") for text in texts):
                entries.setdefault(entry, []).append(_value(text))
        else:
            given[keyword] = Several(map(fs.LifeHistory if keyword == "life" else _value, texts))
    inputs = [*map(Path, design.get("life", [])), *filter(None, [checkpoint])]
    finish(lambda: fs.power(study, **given), out or [], figure, inputs)


def _value(text: str) -> object:
    """A number, a word, a list as in 0.1,0, or a matrix as in [[1,0],[0,1]]."""
    if match := re.fullmatch(r"(-?0),(\d*[1-9]\d*)", text):
        raise OptionError(
            f"{text} could be one number or two. Write {match[1]}.{match[2]}, or [{text}] for two."
        )
    for read in (int, float, json.loads):
        try:
            return read(text)
        except (ValueError, RecursionError):
            continue
    if "," in text:
        return [_value(part.strip()) for part in text.split(",")]
    return {"true": True, "false": False}.get(text.lower(), text)
