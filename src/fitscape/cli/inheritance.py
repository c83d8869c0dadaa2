"""The subcommands that need a pedigree."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from cyclopts import Group, Parameter

import fitscape as fs
from fitscape.cli.shared import Files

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
    pedigree_columns: tuple[str, str, str] | None = None
    """The pedigree's names for id, dam and sire."""

    def fit(self, file: object) -> "fs.AnimalModel":
        keywords = asdict(self)
        if names := keywords.pop("pedigree_columns"):
            keywords["pedigree"] = fs.Pedigree(
                self.pedigree, id=names[0], dam=names[1], sire=names[2]
            )
        return fs.animal_model(file, **keywords)


_FILES = Files()


def animal_model(
    data: Path,
    /,
    *,
    model: Relatives,
    evolvability: Literal["sd", "mean", "none"] | None = None,
    files: Files = _FILES,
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
        fit = model.fit(file)
        return fit.evolvability(scale=evolvability) if evolvability else fit

    files.run(data, analyse, model.pedigree)


def forecast(
    data: Path,
    /,
    *,
    fitness: str,
    model: Relatives,
    robertson_price: bool = False,
    one_sex: bool = False,
    missing_fitness: Literal["drop", "zero"] | None = None,
    files: Files = _FILES,
) -> None:
    """Predict the response to selection, from gradients and an animal model.

    Parameters
    ----------
    data
        A table with a row for each record.
    fitness
        A column or an expression.
    robertson_price
        Also give each trait's genetic covariance with fitness.
    one_sex
        Selection acts in one sex only, and so counts half.
    missing_fitness
        What blank fitness means for the gradients.
    """

    def analyse(file: object) -> "Result":
        from fitscape.models.expressions import spelt
        from fitscape.tables.reading import load

        joint = fitness if robertson_price else None
        if joint and missing_fitness == "zero":
            name = spelt(load(file, [fitness]), fitness)
            joint = f"ifelse(missing({name}), 0, {name})"
        genetics = replace(model, traits=[*model.traits, *filter(None, [joint])]).fit(file)
        selection = fs.gradients(
            *(file, fitness, model.traits),
            covariates=model.covariates,
            cluster=model.individual if "permanent" in genetics.components else None,
            where=model.where,
            missing_fitness=missing_fitness,
        )
        return fs.forecast(genetics, selection, fitness=joint, one_sex=one_sex)

    files.run(data, analyse, model.pedigree)
