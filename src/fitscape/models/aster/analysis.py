"""fs.aster: from the user's request to the result."""

import os
from collections.abc import Iterable, Mapping

from fitscape.models.aster.effects import Key, entries_of
from fitscape.models.aster.fit import Fit, Pooled
from fitscape.models.aster.model import Parents, build
from fitscape.models.aster.parameters import Parameters
from fitscape.models.aster.relatives import with_own_effects
from fitscape.models.aster.result import Aster
from fitscape.models.life.history import LifeHistory
from fitscape.tables.errors import OptionError
from fitscape.tables.options import one_of


def aster(
    data: object,
    life: LifeHistory | str | os.PathLike[str],
    effects: Mapping[Key, str] | str | None = None,
    *,
    conditional: bool = False,
    sire: str | None = None,
    dam: str | None = None,
    shared_variance: bool = False,
    related: Mapping[str, object] | None = None,
    shared_intercepts: Iterable[Key] = (),
    information: str = "expected",
    where: str | None = None,
    missing_fitness: str | None = None,
) -> Aster:
    """Fit an aster model: all the stages of a life history at once, and so lifetime fitness.

    Parameters
    ----------
    data
        A path, or a pandas, Polars or Arrow table, with a row for each individual and a column
        for each stage.
    life
        A LifeHistory, or the path of its TOML file.
    effects
        Formula terms for each key: "fitness", "all", a stage's name, or a tuple of names. The
        stages under one key share each coefficient. Terms may hold `(1 | sire)`, `offset()` and
        `stage_age`. Text alone acts on fitness.
    conditional
        Make the effects act on each stage given the one before, and not on the whole history.
    sire, dam
        The parents in a half-sib design. Each gets a random effect on fitness, and the sires'
        gives the additive variance. Write dam="sire:dam" if dams are numbered within sires.
    shared_variance
        Give sires and dams one variance, which assumes no maternal or dominance effects.
    related
        For a grouping of relatives, its Pedigree or labelled matrix. Its intercept on fitness
        gives the additive variance.
    shared_intercepts
        Keys whose stages have one intercept between them, and not one each.
    information
        "expected" or "observed". They differ only in a conditional model.
    where
        A condition on rows, such as "year < 2018".
    missing_fitness
        For a blank in a stage that was reached: "drop" the row, or read it as "zero". By default
        it is dropped, unless that stage is never zero: then you are asked which is meant.
    """
    if not isinstance(life, LifeHistory):
        life = LifeHistory(life)
    one_of("information", information, ("expected", "observed"))
    if missing_fitness is not None:
        one_of("missing_fitness", missing_fitness, ("drop", "zero"))
    if conditional not in (True, False) or shared_variance not in (True, False):
        raise OptionError("conditional and shared_variance are each True or False.")
    if not all(name is None or (isinstance(name, str) and name.strip()) for name in (sire, dam)):
        raise OptionError("sire and dam each take the name of one column.")
    if (dam and not sire) or (shared_variance and not dam) or (sire and sire == dam):
        raise OptionError("dam needs another column as sire, and shared_variance needs both.")
    if sire and conditional:
        raise OptionError(
            "The additive variance needs an unconditional model: in a conditional one, an effect "
            "on fitness leaves the stages before it alone. Leave out conditional, or sire."
        )
    if not isinstance(related, Mapping | None):
        raise OptionError('related takes a dictionary, such as {"animal": pedigree}.')
    if shared_intercepts and isinstance(shared_intercepts, str):
        shared_intercepts = [shared_intercepts]
    model = build(
        data,
        life,
        entries_of(life, effects),
        conditional=conditional,
        shared_intercepts=tuple(shared_intercepts),
        parents=Parents(sire, dam, shared_variance, related or {}),
        where=where,
        missing_fitness=missing_fitness,
    )
    fit = Fit.of(Pooled.of(model.structure), model.structure.lives.y)
    model, fit = with_own_effects(model, fit)
    return Aster.of(Parameters(model, fit, information == "expected"))
