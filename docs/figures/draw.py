"""Redraw the manual's figures from simulated data: python draw.py [ENDING]."""

import sys
from pathlib import Path

import fitscape as fs
from fitscape.planning.examples import examples

ENDING = sys.argv[1] if sys.argv[1:] else "svg"
EXAMPLES = {example.name: example for example in examples()}


def path(name):
    return Path(__file__).with_name(f"{name}.{ENDING}")


def analysed(name, **options):
    example = EXAMPLES[name]
    inputs = [example.data, example.life] if example.life else [example.data]
    return example.analysis(*inputs, **example.options | options)


analysed("birds").save(path("gradients"))
analysed("scents").save(path("path"), "path")
analysed("frogs").save(path("episodes"))
analysed("finches").save(path("surface"))
analysed("galls", replicates=0).save(path("groups"), "curves")
analysed("flycatchers").save(path("norms"), "norms")
analysed("lines").save(path("response"), "fit")
analysed("peas").save(path("aster"), "fitness")
analysed("tits").save(path("mixed"), "modes")
analysed("tits", method="bayes").save(path("bayes"))

fs.surface(EXAMPLES["plants"].data, "fruits", "flowering_day").save(path("peak"))

sheep = EXAMPLES["sheep"].data
genetics = analysed("sheep", pedigree=sheep)
fs.forecast(genetics, fs.gradients(sheep, "lambs", genetics.traits)).save(path("forecast"))

fs.power("gradients", individuals=[50, 100, 200], beta=[[0.1], [0.2]]).save(path("power"))

stages = []
for year in (1, 2, 3):
    stages += [
        fs.Stage(f"alive_{year}", "bernoulli", f"alive_{year - 1}" if year > 1 else None),
        fs.Stage(f"flowered_{year}", "bernoulli", f"alive_{year}"),
        fs.Stage(f"heads_{year}", "truncated_poisson", f"flowered_{year}", fitness=True),
    ]
fs.LifeHistory(stages).save(path("life"))
