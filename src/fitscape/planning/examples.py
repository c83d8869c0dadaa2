"""The demo's questions, each with its simulated data and its analysis."""

import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fitscape import simulate
from fitscape.display.result import Result
from fitscape.experiments.steps.analysis import response
from fitscape.models.aster.analysis import aster
from fitscape.models.life.history import LifeHistory
from fitscape.models.life.stage import Stage
from fitscape.models.mixed.analysis import mixed
from fitscape.selection.episodes.analysis import episodes
from fitscape.selection.gradients.analysis import gradients
from fitscape.selection.heterogeneity.analysis import heterogeneity
from fitscape.selection.surface.analysis import surface
from fitscape.variation.animal.analysis import animal_model
from fitscape.variation.norms.analysis import reaction_norms


@dataclass(frozen=True)
class Example:
    name: str
    question: str
    truth: str
    data: pd.DataFrame
    analysis: Callable[..., Result]
    options: dict[str, Any]
    life: LifeHistory | None = None
    file_options: tuple[str, ...] = ()
    """Those that take the example's own file."""

    @property
    def file(self) -> str:
        return f"simulated_{self.name}.csv"

    @property
    def life_file(self) -> str:
        return f"simulated_{self.name}.toml"

    @property
    def report(self) -> str:
        return f"simulated_{self.name}.html"

    @property
    def inputs(self) -> list[str]:
        return [self.file, *[self.life_file] * bool(self.life)]

    def keywords(self, folder: Path) -> dict[str, Any]:
        return self.options | dict.fromkeys(self.file_options, folder / self.file)

    @property
    def command(self) -> str:
        name = self.analysis.__name__.replace("_", "-")
        words = ["fitscape", name, *self.inputs]
        for keyword, value in self.keywords(Path()).items():
            words += [f"--{keyword}", *(value if isinstance(value, list) else [str(value)])]
        return shlex.join([*words, "--out", self.report])


def examples() -> Iterator[Example]:
    traits = ["wing_mm", "mass_g", "beak_mm"]
    betas = {"female": [0.05, -0.25, 0.0], "male": [0.35, -0.2, 0.0]}
    sexes = [
        simulate.gradients(300, beta=beta, fitness="survival", traits=traits, seed=seed).assign(
            sex=sex
        )
        for seed, (sex, beta) in enumerate(betas.items())
    ]
    birds = _in_units(pd.concat(sexes), wing_mm=(76, 2.2), mass_g=(25.5, 1.4), beak_mm=(13, 0.6))
    yield Example(
        "birds",
        "Which birds survived the winter, and did that differ between the sexes?",
        f"True beta: {betas['female']} in females and {betas['male']} in males.",
        birds.rename(columns={"fitness": "survived"}),
        gradients,
        {"fitness": "survived", "traits": traits, "by": "sex"},
    )

    traits, beta, gamma = ["height_cm", "flowering_day"], [0.25, -0.05], [0.05, -0.3]
    plants = simulate.gradients(
        400, beta=beta, gamma=gamma, mean_fitness=12, overdispersion=0.2, traits=traits, seed=3
    )
    yield Example(
        "plants",
        "Is there a best day to flower?",
        f"True beta: {beta}; diagonal of gamma: {gamma}.",
        _in_units(plants, height_cm=(42, 8), flowering_day=(165, 6)).rename(
            columns={"fitness": "fruits"}
        ),
        gradients,
        {"fitness": "fruits", "traits": traits},
    )

    finches = simulate.surface(1500, traits=["depth_mm", "length_mm"], seed=8)
    finches = finches.assign(
        depth_mm=11 + 1.2 * finches["depth_mm"], length_mm=12 + finches["length_mm"]
    )
    yield Example(
        "finches",
        "What is the shape of selection on the beak?",
        "True peaks: depth 9.8 with length 11.5, and depth 12.2 with length 12.5.",
        finches.rename(columns={"fitness": "survived"}).round(2),
        surface,
        {"fitness": "survived", "traits": ["depth_mm", "length_mm"]},
    )

    galls = simulate.heterogeneity(8, 300, seed=9)
    galls = galls.assign(environment=14 + 2 * galls["environment"], trait=6 + galls["trait"])
    yield Example(
        "galls",
        "Does selection on gall size differ among sites, and does it track their warmth?",
        "The true optimum is 6.5 mm at 14 degrees, and rises by 0.25 mm for each degree.",
        galls.set_axis(["site", "warmth", "size_mm", "emerged"], axis=1).round(2),
        heterogeneity,
        {"fitness": "emerged", "trait": "size_mm", "group": "site", "environment": "warmth"},
    )

    pathway = np.repeat([0, 1, 2], [5, 4, 3])
    correlation = np.where(pathway[:, None] == pathway, 0.92, 0.1) + 0.08 * np.eye(12)
    traits = [f"scent{j + 1}" for j in range(12)]
    beta = np.array([0.06, -0.05, 0.0])[pathway].tolist()
    flowers = simulate.gradients(
        120, beta=beta, correlation=correlation, mean_fitness=15, traits=traits, seed=4
    )
    yield Example(
        "scents",
        "Which of twelve closely correlated scents are favoured?",
        "True beta: 0.06 for scents 1 to 5, -0.05 for 6 to 9, and 0 for the rest.",
        flowers.rename(columns={"fitness": "seeds"}).round(2),
        gradients,
        {"fitness": "seeds", "traits": ["scent1..scent12"], "components": 3},
    )

    traits = ["length_mm", "pitch_hz"]
    frogs = simulate.episodes(400, traits=traits, seed=5)
    yield Example(
        "frogs",
        "Does selection act through survival, mating or fecundity?",
        f"True shares of beta, by episode: {np.round(frogs.attrs['truth']['beta'], 2).tolist()}.",
        _in_units(frogs, length_mm=(130, 12), pitch_hz=(220, 18)),
        episodes,
        {"fitness": ["survived", "mates", "eggs_per_mate"], "traits": traits},
    )

    life = LifeHistory(
        [Stage("fecund", "bernoulli"), Stage("fruit", "truncated_negative_binomial", "fecund")]
    )
    peas = simulate.aster(
        2000,
        life,
        means={"fecund": 0.9, "fruit": 120},
        traits=["leaves", "thickness"],
        slope=[0.4, 0.03],
        curvature=[-0.2, -0.1],
        seed=7,
    )
    peas = peas.assign(leaves=2.4 + 0.3 * peas["leaves"], thickness=-0.8 + 0.1 * peas["thickness"])
    yield Example(
        "peas",
        "How does lifetime fruit set depend on the leaves?",
        "True size: 2.5. Fitness truly peaks at leaves 3.0 and thickness -0.77.",
        peas.round(3),
        aster,
        {"effects": "C(block) + leaves + I(leaves^2) + thickness + I(thickness^2)"},
        life,
    )

    layers = simulate.reaction_norms(
        400, 4, slope=-3, slope_variance=0.5, period_variance=2, residual_correlation=0.8, seed=10
    )
    layers = layers.assign(
        period=2000 + layers["period"],
        environment=9 + layers["environment"],
        trait=115 + layers["trait"],
    )
    yield Example(
        "flycatchers",
        "Do females differ in plasticity, or is laying only more erratic in warm years?",
        "True slope: -3, with a variance of 0.5. The residual variance rises with temperature.",
        layers.set_axis(["female", "year", "temperature", "lay_date"], axis=1).round(2),
        reaction_norms,
        {
            "trait": "lay_date",
            "environment": "temperature",
            "individual": "female",
            "period": "year",
        },
    )

    sheep = simulate.animal_model(400, traits=["mass_kg", "leg_cm"], beta=[0.25, 0], seed=12)
    yield Example(
        "sheep",
        "How heritable are mass and leg length, and do the same genes affect both?",
        "True heritabilities: 0.40 and 0.45. True genetic correlation: 0.45.",
        sheep.rename(columns={"fitness": "lambs"}).round(2),
        animal_model,
        {"traits": ["mass_kg", "leg_cm"], "individual": "id"},
        file_options=("pedigree",),
    )

    yield Example(
        "lines",
        "Why did the response to selection slow down, and the flies grow more variable?",
        "True additive variance: 0.3. True Ne: 12. The residual variance rises with kc = 0.2.",
        simulate.response(2, 26, 50, parameters={"Ne": 12, "kc": 0.2}, seed=1).round(3),
        response,
        {},
    )

    tits = simulate.mixed(
        120,
        4,
        intercept=25,
        slope=-3,
        group_variance=6,
        slope_variance=1.5,
        residual_variance=9,
        seed=6,
    )
    yield Example(
        "tits",
        "Do females differ in when they lay, and in how they track the spring?",
        "True slope: -3. True variances: 6 (female), 1.5 (her slope) and 9 (residual).",
        tits.set_axis(["female", "warmth", "lay_date"], axis=1).round(2),
        mixed,
        {"formula": "lay_date ~ warmth + (1 + warmth | female)"},
    )


def _in_units(table: pd.DataFrame, **units: tuple[float, float]) -> pd.DataFrame:
    """Give each trait a natural mean and SD."""
    columns = {name: mean + sd * (table[name] - 10) for name, (mean, sd) in units.items()}
    return table.assign(**columns).round(2)
