"""The subcommands that need a pedigree."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

import fitscape as fs
from fitscape.cli.shared import Files, PedigreeLayout, named_numbers, read_once

if TYPE_CHECKING:
    from fitscape.display.result import Result


@Parameter(name="*", group=Group("Model", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class Relatives:
    traits: list[str]
    """Columns, expressions or ranges of columns. A row may lack some of them."""
    individual: str
    """The column of ids."""
    pedigree: Path
    """A table with the columns id, dam and sire; or a matrix of relationships."""
    covariates: list[str] | None = None
    """Columns or terms to hold constant, such as sex."""
    random: list[str] | None = None
    """Columns whose levels share an environment, such as the mother or the year."""
    where: str | None = None
    """A condition on rows, such as "year < 2018"."""

    def fit(self, file: object, layout: PedigreeLayout) -> "fs.AnimalModel":
        keywords = asdict(self)
        keywords["pedigree"] = layout.open(self.individual, self.pedigree)
        return fs.animal_model(file, **keywords)


@Parameter(name="*", group=Group("Selection, if it is to be measured", sort_key=2))
@dataclass(frozen=True)
class Selection:
    fitness: str | None = None
    """A column or an expression."""
    by: list[str] | None = None
    """Columns that define groups, each of which gets its own forecast."""
    cluster: list[str] | None = None
    """Columns that mark rows which are not independent; by default an individual's records."""
    missing_fitness: Literal["drop", "zero"] | None = None
    """What blank fitness means for the gradients."""
    robertson_price: bool = False
    """Also give each trait's genetic covariance with fitness."""


@Parameter(name="*", group=Group("Published figures", sort_key=2.5))
@dataclass(frozen=True)
class Published:
    beta: list[str] | None = None
    """Gradients, such as wing=0.3 mass=-0.1, in place of --fitness."""
    beta_errors: list[str] | None = None
    """Their standard errors, written likewise."""
    scale: Literal["sd", "mean", "none"] | None = None
    """Whether beta is for each SD or mean of a trait, or on the scale of G."""
    trait_sds: list[str] | None = None
    """For that scale, if not those of the animal model."""
    trait_means: list[str] | None = None
    """Likewise."""
    G_errors: Annotated[Path | None, Parameter(name="--G-errors")] = None
    """A table of the standard errors of a published G."""

    def keywords(self) -> dict[str, Any]:
        return {
            name: named_numbers(f"--{name.replace('_', '-')}", "wing=0.3", value)
            if isinstance(value, list)
            else value
            for name, value in asdict(self).items()
        }


_SELECTION, _PUBLISHED, _FILES, _LAYOUT = Selection(), Published(), Files(), PedigreeLayout()


def animal_model(
    data: Path,
    /,
    *,
    model: Relatives,
    evolvability: Literal["sd", "mean", "none"] | None = None,
    files: Files = _FILES,
    layout: PedigreeLayout = _LAYOUT,
) -> None:
    """Estimate heritabilities and the G matrix from a pedigree.

    Parameters
    ----------
    data
        A table with a row for each record.
    evolvability
        Give the measures of Hansen and Houle instead, for traits on this scale.
    """

    def analyse(file: object) -> "Result":
        fit = model.fit(file, layout)
        return fit.evolvability(scale=evolvability) if evolvability else fit

    files.run(data, analyse, model.pedigree)


def forecast(
    data: Path,
    /,
    *,
    model: Relatives | None = None,
    selection: Selection = _SELECTION,
    published: Published = _PUBLISHED,
    one_sex: bool = False,
    files: Files = _FILES,
    layout: PedigreeLayout = _LAYOUT,
) -> None:
    """Predict the response to selection, from gradients and an animal model or a published G.

    Parameters
    ----------
    data
        A table with a row for each record; or, with no model, a G matrix.
    one_sex
        Selection acts in one sex only, and so counts half.
    """
    keywords: dict[str, Any] = {**published.keywords(), "one_sex": one_sex}
    beta = keywords.pop("beta")
    if selection != _SELECTION if beta else not (model and selection.fitness):
        raise fs.OptionError(
            "To measure selection, give --fitness, --traits, --individual and --pedigree. For "
            "published gradients, give --beta and none of the flags that measure it."
        )

    def analyse(file: object) -> "Result":
        if model and selection.fitness:
            return _measured(file, model, layout, selection.fitness, selection, keywords)
        return fs.forecast(model.fit(file, layout) if model else file, beta, **keywords)

    files.run(data, analyse, *filter(None, [model.pedigree if model else None, published.G_errors]))


def _measured(
    file: object,
    model: Relatives,
    layout: PedigreeLayout,
    fitness: str,
    selection: Selection,
    keywords: dict[str, Any],
) -> "Result":
    from fitscape.models.expressions import blank_as_zero, spelt

    others = (model.covariates, model.random, selection.by, selection.cluster)
    texts = [fitness, model.individual, model.where, *model.traits]
    table = read_once(file, [*texts, *(text for own in others for text in own or [])])
    joint = fitness if selection.robertson_price else None
    if joint and selection.missing_fitness == "zero":
        joint = blank_as_zero(spelt(table, fitness))
    genetics = replace(model, traits=[*model.traits, *filter(None, [joint])]).fit(table, layout)
    repeated = [model.individual] * ("permanent" in genetics.components)
    gradients = fs.gradients(
        *(table, fitness, model.traits),
        by=selection.by,
        covariates=model.covariates,
        cluster=selection.cluster or repeated,
        where=model.where,
        missing_fitness=selection.missing_fitness,
    )
    return fs.forecast(genetics, gradients, fitness=joint, **keywords)
