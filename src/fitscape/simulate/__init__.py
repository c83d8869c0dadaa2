"""Studies with a known truth, one function for each kind of study.

Each returns a pandas table whose `attrs` hold `simulated=True` and the `truth`.
"""

from fitscape.simulate.groups import heterogeneity
from fitscape.simulate.lines import response
from fitscape.simulate.lives import aster
from fitscape.simulate.norms import reaction_norms
from fitscape.simulate.records import mixed
from fitscape.simulate.relatives import animal_model
from fitscape.simulate.selection import episodes, gradients
from fitscape.simulate.surfaces import surface

__all__ = [
    "animal_model",
    "aster",
    "episodes",
    "gradients",
    "heterogeneity",
    "mixed",
    "reaction_norms",
    "response",
    "surface",
]
