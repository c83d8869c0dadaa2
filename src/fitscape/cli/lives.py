"""The subcommand that fits aster models."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from cyclopts import Group, Parameter

import fitscape as fs
from fitscape.cli.shared import Files, PedigreeLayout, Resampling, read_once, related_files

if TYPE_CHECKING:
    from fitscape.display.result import Result


@Parameter(name="*", group=Group("Model", sort_key=1))
@dataclass(frozen=True)
class Fitting:
    conditional: bool = False
    """Make the effects act on each stage given the one before."""
    sire: str | None = None
    """The sires of a half-sib design, for the additive variance of fitness."""
    dam: str | None = None
    """The dams; write sire:dam if they are numbered within sires."""
    shared_variance: bool = False
    """Give sires and dams one variance."""
    related: list[str] | None = None
    """GROUPING=FILE, the file holding a pedigree or a matrix of relationships."""
    shared_intercepts: list[str] | None = None
    """Stages with one intercept between them, such as alive_1,alive_2."""
    information: Literal["expected", "observed"] = "expected"
    """For the errors of a conditional model."""
    where: str | None = None
    """A condition on rows, such as "year < 2018"."""
    missing_fitness: Literal["drop", "zero"] | None = None
    """What a blank means in a stage that was reached. By default such rows are dropped."""


_FITTING, _RESAMPLING, _FILES, _LAYOUT = Fitting(), Resampling(), Files(), PedigreeLayout()


def aster(
    data: Path,
    life: Path,
    *,
    effects: list[str] | None = None,
    against: list[str] | None = None,
    fitting: Fitting = _FITTING,
    resampling: Resampling = _RESAMPLING,
    files: Files = _FILES,
    layout: PedigreeLayout = _LAYOUT,
) -> None:
    """Fit an aster model of lifetime fitness. With --replicates, give its parametric bootstrap.

    Parameters
    ----------
    data
        A table with a row for each individual and a column for each stage.
    life
        The life history, as a TOML file.
    effects
        Each is STAGES ~ TERMS, such as "fitness ~ leaves + (1 | plot)" or "all ~ C(block)". Join
        the names of several stages with commas. Terms alone act on fitness.
    against
        The effects of another model, to compare with; 1 for none.
    """
    if data.suffix.lower() == ".toml":
        raise fs.OptionError("Give the data first, and then the life history.")

    related = related_files(fitting.related)

    def analyse(file: object) -> "Result":
        keywords = asdict(fitting)
        keywords["related"] = {name: layout.open(name, path) for name, path in related.items()}
        keywords["shared_intercepts"] = fitting.shared_intercepts or []
        history = fs.LifeHistory(life)
        if against:
            terms = [text.rpartition("~")[2] for text in (*(effects or []), *against)]
            file = read_once(file, [*history.columns, *terms, fitting.where])
        fit = fs.aster(file, history, "; ".join(effects or []), **keywords)
        if against:
            other = fs.aster(file, history, "; ".join(against), **keywords)
            return fs.compare(other, fit, **asdict(resampling))
        return fit if resampling.replicates is None else fit.bootstrap(**asdict(resampling))

    files.run(data, analyse, life, *related.values())
