"""Redraw the manual's figures, from the demo's simulated data."""

from pathlib import Path

import fitscape as fs
from fitscape.planning.demo import examples

HERE = Path(__file__).parent
FIGURES = {
    "birds": ("gradients", "gradients"),
    "scents": ("path", "path"),
    "frogs": ("episodes", "episodes"),
    "finches": ("surface", "surface"),
    "galls": ("groups", "curves"),
    "flycatchers": ("norms", "norms"),
    "lines": ("response", "fit"),
    "peas": ("aster", "fitness"),
}

for example in examples():
    if example.name in FIGURES:
        name, kind = FIGURES[example.name]
        result = example.analysis(example.data, *filter(None, [example.life]), **example.options)
        result.save(HERE / f"{name}.svg", kind)

stages = []
for year in (1, 2, 3):
    stages += [
        fs.Stage(f"alive_{year}", "bernoulli", f"alive_{year - 1}" if year > 1 else None),
        fs.Stage(f"flowered_{year}", "bernoulli", f"alive_{year}"),
        fs.Stage(f"heads_{year}", "truncated_poisson", f"flowered_{year}", fitness=True),
    ]
fs.LifeHistory(stages).save(HERE / "life.svg")
