"""Rerun both simulations of Ramakers et al. (2020) at full size, and draw their Figures 1 to 4.

    python validation/ramakers.py [CHECKPOINT]

The second simulation's cells are among the first's 144, so one run serves both.
"""

import sys
from itertools import product
from pathlib import Path

import fitscape as fs
from fitscape.display.style import COLOURS, FAINT, legend, panels, styled

FIGURES = Path(__file__).parent.parent / "docs/figures"
DESIGN = {
    "records": [2, 5],
    "environments": [20, 40],
    "environment_variance": [1, 2, 3],
    "slope_variance": [0.003, 0.3, 1],
    "residual_correlation": [0.01, 0.2, 0.5, 0.8],
}
STYLES = {
    "homogeneous": (COLOURS[0], "s"),
    "similar_5": ("#666666", "o"),
    "similar_10": ("#666666", "^"),
    "consecutive_5": (COLOURS[4], "o"),
    "consecutive_10": (COLOURS[4], "^"),
    "verdict": (COLOURS[2], "D"),
}


def summarised(replicates):
    """By cell and structure: quantiles of the slopes' variance, power, and how often chosen."""
    parts = replicates["term"].astype(str).str.partition(": ")
    table = replicates.assign(kind=parts[0], structure=parts[2].replace("", "verdict"))
    cells = table.assign(found=table["p_value"] < 0.05).groupby(["kind", *DESIGN, "structure"])
    estimates = cells["estimate"].quantile([0.025, 0.5, 0.975]).unstack().loc["slope_variance"]
    found = cells["found"].mean()
    # The paper's structures get the paper's test.
    power = found["chi-square test"].combine_first(found["slope_variance"])
    return estimates.assign(power=power), cells["estimate"].mean()["chosen"]


def estimates_figure(estimates, records):
    figure, axes = panels(12, across=3, height=1.55)
    cells = product(DESIGN["residual_correlation"], DESIGN["slope_variance"])
    for panel, (r, truth) in zip(axes, cells, strict=True):
        own = estimates.loc[records, 20].xs((truth, r), level=[1, 2])
        power, key = panel.twinx(), []
        for k, (structure, (colour, marker)) in enumerate(STYLES.items()):
            rows = own.xs(structure, level="structure")
            x = rows.index + 0.125 * (k - 2.5)
            panel.vlines(x, rows[0.025], rows[0.975], color=colour, linewidth=0.7)
            key.append((structure, panel.plot(x, rows[0.5], marker, color=colour, ms=2.8)[0]))
            power.plot(x, rows["power"], "x", color=colour, ms=3, mew=0.8)
        panel.axhline(truth, color=FAINT, linestyle=":", linewidth=0.8)
        panel.set(xticks=[1, 2, 3], ylim=(0, 4 if records == 2 else 2))
        panel.set_title(f"r = {r}, true variance {truth}", size=8)
        power.set(ylim=(0, 1.04), yticks=[0, 0.5, 1])
        power.spines["right"].set_visible(True)
        if truth == 1:
            power.set_ylabel("Power (×)")
    figure.supxlabel("Variance of the environment")
    figure.supylabel("Estimated variance of slopes: median and 95% range")
    legend(figure, key)
    return figure


def choices_figure(chosen, records):
    figure, axes = panels(6, across=2, height=1.5, share_y=True)
    names, colours = ("homogeneous", "similar_5", "similar_10"), (COLOURS[0], FAINT, COLOURS[1])
    for panel, (r, truth) in zip(axes, product((0.01, 0.2, 0.8), (0.003, 1)), strict=True):
        own, key = chosen.loc[records, 40, 2, truth, r], []
        for k, (name, colour) in enumerate(zip(names, colours, strict=True)):
            shares = own[[f"{name}_intercepts", f"{name}_slopes"]]
            key.append((name, panel.bar([k - 1, k + 3], shares, color=colour)[0]))
        panel.set_xticks([0, 4], ["random intercepts", "random slopes"])
        panel.set_title(f"r = {r}, true variance {truth}", size=8)
        panel.set_ylim(0, 1)
    figure.supylabel("Share chosen by parsimony")
    legend(figure, key)
    return figure


def main(checkpoint=None):
    run = fs.power("reaction_norms", replicates=1000, checkpoint=checkpoint, **DESIGN)
    print(f"{len(run.failures)} of {run.n:,} replicates failed.")
    estimates, chosen = summarised(run.replicates)
    with styled():
        for number, records in enumerate((2, 5), 1):
            estimates_figure(estimates, records).savefig(
                FIGURES / f"ramakers-{number}.png", dpi=130
            )
            choices_figure(chosen, records).savefig(FIGURES / f"ramakers-{number + 2}.png", dpi=130)
    print(estimates.round(3).to_string(), chosen.unstack().round(3).to_string(), sep="\n\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
