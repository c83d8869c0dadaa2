"""The subcommands that fit and compare mixed models."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from cyclopts import Group, Parameter

import fitscape as fs
from fitscape.cli.shared import Family, Files, PedigreeLayout, Resampling, read_once, related_files

if TYPE_CHECKING:
    from fitscape.display.result import Result


@Parameter(name="*", group=Group("Model", sort_key=1))
@dataclass(frozen=True)
class Fitting:
    family: Family | None = None
    """By default it is chosen from the response, and a note says why."""
    residual: str | None = None
    """Terms for the log residual variance, such as "C(year)" or temperature."""
    related: list[str] | None = None
    """GROUPING=FILE, the file holding a pedigree, or a relationship matrix with ids in column 1."""
    method: Literal["reml", "ml", "bayes"] | None = None
    """By default REML for Gaussian data, and maximum likelihood for the rest."""
    trials: str | None = None
    """The column of binomial trials."""
    quadrature: int | None = None
    """Nodes of adaptive quadrature; 1 is Laplace's approximation."""
    where: str | None = None
    """A condition on rows, such as "year < 2018"."""

    def keywords(self) -> Mapping[str, Any]:
        return asdict(self) | {"related": related_files(self.related)}


@Parameter(name="*", group=Group("With --method bayes", sort_key=2))
@dataclass(frozen=True)
class Sampling:
    prior: list[str] | None = None
    """ramakers; or MCMCglmm's for each grouping, like female:V=1,nu=1,alpha.V=625."""
    chains: int | None = None
    """By default 4."""
    draws: int | None = None
    """For each chain. By default 1,000, and more until the chains have mixed."""

    def keywords(self) -> Mapping[str, Any]:
        texts = self.prior or []
        if len(texts) == 1 and "=" not in texts[0]:
            return asdict(self) | {"prior": texts[0]}
        priors = dict(map(_prior, texts))
        if len(priors) < len(texts):
            raise fs.OptionError("--prior names a grouping twice. Give each one prior.")
        return asdict(self) | {"prior": priors or None}


def _prior(text: str) -> tuple[str, dict[str, float]]:
    name, _, settings = text.rpartition(":")
    pairs = [setting.partition("=") for setting in settings.split(",")]
    with suppress(ValueError):
        if name:
            return name.strip(), {key.strip(): float(value) for key, _, value in pairs}
    raise fs.OptionError(f"Write --prior like female:V=1,nu=1,alpha.V=625, not {text!r}.")


_FITTING, _SAMPLING, _RESAMPLING, _FILES = Fitting(), Sampling(), Resampling(), Files()
_LAYOUT = PedigreeLayout()


def mixed(
    data: Path,
    formula: str,
    *,
    fitting: Fitting = _FITTING,
    sampling: Sampling = _SAMPLING,
    resampling: Resampling = _RESAMPLING,
    files: Files = _FILES,
    layout: PedigreeLayout = _LAYOUT,
) -> None:
    """Fit a mixed model or a GLM. With --replicates, give its parametric bootstrap.

    Parameters
    ----------
    data
        A table with a row for each record.
    formula
        In lme4's syntax, such as "mass ~ sex + (1 | family)".
    """
    keywords = {**fitting.keywords(), **sampling.keywords()}
    paths = keywords.pop("related")
    if fitting.method == "bayes" and resampling.replicates is not None:
        raise fs.OptionError("A Bayesian fit has no bootstrap. For longer chains, use --draws.")

    def analyse(file: object) -> "Result":
        keywords["related"] = {name: layout.open(name, path) for name, path in paths.items()}
        fit: fs.Mixed = fs.mixed(
            file, formula, seed=resampling.seed, n_jobs=resampling.n_jobs, **keywords
        )
        return fit if resampling.replicates is None else fit.bootstrap(**asdict(resampling))

    files.run(data, analyse, *paths.values())


def compare(
    data: Path,
    formulas: list[str],
    *,
    fitting: Fitting = _FITTING,
    resampling: Resampling = _RESAMPLING,
    files: Files = _FILES,
    layout: PedigreeLayout = _LAYOUT,
) -> None:
    """Compare mixed models by AIC and likelihood-ratio tests.

    Parameters
    ----------
    data
        A table with a row for each record.
    formulas
        Two or more formulas. If their fixed effects differ, add --method ml.
    """
    from fitscape.models.formula import parse_formula
    from fitscape.models.random.groupings import check_related

    if fitting.method == "bayes":
        raise fs.OptionError(
            "compare needs likelihood fits. Fit each model with fitscape mixed --method bayes, and "
            "compare their DIC; or leave --method out."
        )
    keywords = dict(fitting.keywords())
    paths = keywords.pop("related")
    groupings = [[term.name for term in parse_formula(text)[1].random] for text in formulas]
    check_related(paths, [name for names in groupings for name in names])

    def analyse(file: object) -> "Result":
        table = read_once(file, [*formulas, fitting.residual, fitting.trials, fitting.where])
        related = {name: layout.open(name, path) for name, path in paths.items()}
        fits = [
            fs.mixed(
                table, text, related={k: v for k, v in related.items() if k in names}, **keywords
            )
            for text, names in zip(formulas, groupings, strict=True)
        ]
        return fs.compare(*fits, **asdict(resampling))

    files.run(data, analyse, *paths.values())
