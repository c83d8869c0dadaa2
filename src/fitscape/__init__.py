"""Measure natural selection, from a table of individuals to a publishable report."""

from importlib import import_module
from typing import TYPE_CHECKING

from fitscape._version import __version__
from fitscape.tables.errors import (
    ConvergenceError,
    DataError,
    EstimationError,
    FitscapeError,
    FormulaError,
    OptionError,
)

if TYPE_CHECKING:
    from fitscape import simulate
    from fitscape.display.result import Result
    from fitscape.experiments.analysis import response_model
    from fitscape.experiments.result import ResponseModel
    from fitscape.experiments.steps.analysis import response
    from fitscape.experiments.steps.result import Response
    from fitscape.models.aster.analysis import aster
    from fitscape.models.aster.result import Aster
    from fitscape.models.bayes.result import Bayes
    from fitscape.models.bootstrap import Bootstrap
    from fitscape.models.comparison.analysis import compare
    from fitscape.models.comparison.result import Comparison
    from fitscape.models.life.history import LifeHistory
    from fitscape.models.life.stage import Stage
    from fitscape.models.mixed.analysis import mixed
    from fitscape.models.mixed.result import Mixed
    from fitscape.models.random.pedigree import Pedigree
    from fitscape.planning.power.analysis import power
    from fitscape.planning.power.result import Power
    from fitscape.selection.back_projection import BackProjection
    from fitscape.selection.canonical.result import Canonical
    from fitscape.selection.episodes.analysis import episodes
    from fitscape.selection.episodes.result import Episodes
    from fitscape.selection.gradients.analysis import gradients
    from fitscape.selection.gradients.result import Gradients
    from fitscape.selection.heterogeneity.analysis import heterogeneity
    from fitscape.selection.heterogeneity.result import Heterogeneity
    from fitscape.selection.published import back_project
    from fitscape.selection.surface.analysis import surface
    from fitscape.selection.surface.gradients_result import SurfaceGradients
    from fitscape.selection.surface.optimum import Optimum
    from fitscape.selection.surface.result import Surface
    from fitscape.tables.reading import read_table
    from fitscape.variation.animal.analysis import animal_model
    from fitscape.variation.animal.result import AnimalModel
    from fitscape.variation.evolvability import Evolvability
    from fitscape.variation.forecast.analysis import forecast
    from fitscape.variation.forecast.result import Forecast
    from fitscape.variation.norms.analysis import reaction_norms
    from fitscape.variation.norms.result import ReactionNorms

__all__ = [
    "AnimalModel",
    "Aster",
    "BackProjection",
    "Bayes",
    "Bootstrap",
    "Canonical",
    "Comparison",
    "ConvergenceError",
    "DataError",
    "Episodes",
    "EstimationError",
    "Evolvability",
    "FitscapeError",
    "Forecast",
    "FormulaError",
    "Gradients",
    "Heterogeneity",
    "LifeHistory",
    "Mixed",
    "Optimum",
    "OptionError",
    "Pedigree",
    "Power",
    "ReactionNorms",
    "Response",
    "ResponseModel",
    "Result",
    "Stage",
    "Surface",
    "SurfaceGradients",
    "__version__",
    "animal_model",
    "aster",
    "back_project",
    "compare",
    "episodes",
    "forecast",
    "gradients",
    "heterogeneity",
    "mixed",
    "power",
    "reaction_norms",
    "read_table",
    "response",
    "response_model",
    "simulate",
    "surface",
]

# Loaded on first use, so that `import fitscape` and `fitscape --help` do not wait for pandas.
_HOMES = {
    "AnimalModel": "variation.animal.result",
    "Aster": "models.aster.result",
    "BackProjection": "selection.back_projection",
    "Bayes": "models.bayes.result",
    "Bootstrap": "models.bootstrap",
    "Canonical": "selection.canonical.result",
    "Comparison": "models.comparison.result",
    "Episodes": "selection.episodes.result",
    "Evolvability": "variation.evolvability",
    "Forecast": "variation.forecast.result",
    "Gradients": "selection.gradients.result",
    "Heterogeneity": "selection.heterogeneity.result",
    "LifeHistory": "models.life.history",
    "Mixed": "models.mixed.result",
    "Optimum": "selection.surface.optimum",
    "Response": "experiments.steps.result",
    "ResponseModel": "experiments.result",
    "Result": "display.result",
    "Pedigree": "models.random.pedigree",
    "Power": "planning.power.result",
    "ReactionNorms": "variation.norms.result",
    "Stage": "models.life.stage",
    "Surface": "selection.surface.result",
    "SurfaceGradients": "selection.surface.gradients_result",
    "animal_model": "variation.animal.analysis",
    "aster": "models.aster.analysis",
    "back_project": "selection.published",
    "compare": "models.comparison.analysis",
    "episodes": "selection.episodes.analysis",
    "forecast": "variation.forecast.analysis",
    "gradients": "selection.gradients.analysis",
    "heterogeneity": "selection.heterogeneity.analysis",
    "mixed": "models.mixed.analysis",
    "power": "planning.power.analysis",
    "reaction_norms": "variation.norms.analysis",
    "read_table": "tables.reading",
    "response": "experiments.steps.analysis",
    "response_model": "experiments.analysis",
    "surface": "selection.surface.analysis",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "simulate":
            return import_module("fitscape.simulate")
        if name not in _HOMES:
            raise AttributeError(f"module 'fitscape' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"fitscape.{_HOMES[name]}"), name)
        return globals()[name]


def __dir__() -> list[str]:
    return __all__
