"""Notes on structure that a first call leaves out."""

import numpy as np
import pandas as pd
import pytest
from helpers import says, shared

import fitscape as fs


@pytest.fixture
def broods(rng):
    """Simulated: 60 nests of 10 in 6 years, with labels that have no effect."""
    nest = np.arange(600) // 10
    table = pd.DataFrame({"nest": nest, "year": 2001 + nest // 10, "x": rng.normal(size=600)})
    return table.assign(sex=rng.choice(["f", "m"], 600), w=rng.poisson(np.exp(0.2 * table["x"])))


def test_labels_with_no_effect_and_amounts_get_no_note(broods):
    broods["eggs"] = broods["w"] + (broods["x"] > 0)
    broods["fate"] = np.where(broods["w"] > 0, "bred", "failed")
    assert fs.gradients(broods, "w", "x").notes == ()


def test_rows_that_share_a_nest(broods, rng):
    broods["x"] += 2 * rng.normal(size=60)[broods["nest"]]
    broods["w"] = rng.poisson(rng.gamma(2, size=60)[broods["nest"]])
    assert says(fs.gradients(broods, "w", "x"), "Set cluster to 'nest'")
    assert says(fs.surface(broods, "w", "x", "linear"), "Set cluster to 'nest'")
    assert not says(fs.gradients(broods, "w", "x", cluster="nest"), "not independent")


def test_a_model_gives_each_cluster_a_random_intercept(broods, rng):
    broods["w"] = broods["x"] ** 2 + rng.gamma(2, size=60)[broods["nest"]] + rng.random(600)
    broods["box no"] = broods["nest"] % 10
    for analysis, *rest in ((fs.surface, "linear"), (fs.heterogeneity, "sex")):
        given, asked = (
            analysis(
                broods, "w", "x", *rest, **keywords, **{"replicates": 0} if "sex" in rest else {}
            )
            for keywords in ({"random": "nest"}, {"cluster": ["year", "box no"]})
        )
        figures = ["estimate", "std_error"]
        pd.testing.assert_frame_equal(given.tidy()[figures], asked.tidy()[figures], rtol=1e-3)


def test_a_measurement_in_whole_days_is_not_taken_for_a_code(broods):
    broods["day"] = np.rint(100 + 8 * broods["x"])
    assert says(fs.mixed(broods, "w ~ day + nest"), "one slope: 'nest'.")


def test_labels_that_look_like_numbers_with_a_unit_have_a_way_forward(broods):
    broods["plot"] = (broods["nest"] // 3).astype(str) + "A"
    with pytest.raises(fs.DataError, match=r"write C\(plot\)"):
        fs.gradients(broods, "w", "x", covariates="plot")
    assert says(fs.gradients(broods, "w", "x", covariates="C(plot)"), "20 levels")


def test_years_that_differ_in_trait_and_fitness(broods):
    broods["x"] += broods["year"] - 2001
    broods["w"] += 2006 - broods["year"]
    assert says(fs.gradients(broods, "w", "x"), "add 'year' to by")
    for remedy in ({"by": "year"}, {"covariates": "C(year)"}):
        assert not says(fs.gradients(broods, "w", "x", **remedy), "pools")


def test_a_last_year_with_no_fitness_yet(broods):
    broods.loc[broods["year"] == 2006, "w"] = 0
    assert says(fs.gradients(broods, "w", "x", by="year"), '"year < 2006"')
    assert says(fs.mixed(broods, "w ~ x", family="poisson"), '"year < 2006"')
    assert not says(fs.gradients(broods, "w", "x", where="year < 2006"), "is zero")
    groups = fs.heterogeneity(broods, "w", "x", "year", df=3, folds=2, replicates=0).gradients
    assert list(groups.query("quantity == 'beta' and estimate.isna()")["group"]) == ["2006"]


def test_individuals_that_recur(broods, rng):
    broods["Female ID"] = rng.integers(400, size=600)
    assert says(fs.gradients(broods, "w", "x"), "set cluster to 'Female ID'")


def test_every_reason_for_skipping_a_group_is_given(broods):
    broods.loc[:9, "year"] = np.arange(1990, 2000)
    broods.loc[broods["year"] == 2003, "w"] = 0
    skipped = [n for n in fs.gradients(broods, "w", "x", by="year").notes if "Skipped" in n]
    assert len(skipped) == 2
    assert "'1999'" in skipped[0]
    assert skipped[1].startswith("Skipped '2003'. Fitness is 0")


def test_a_function_applies_to_each_column_of_a_range(rng):
    table = pd.DataFrame(rng.poisson(2, (80, 4)), columns=["w", "a", "2-b", "c"])
    each = ["log(a + 0.5)", "log(`2-b` + 0.5)", "log(c + 0.5)"]
    assert fs.gradients(table, "w", "log(a..c + 0.5)").beta.equals(
        fs.gradients(table, "w", each).beta
    )


def test_the_first_call_on_collected_data():
    tits = fs.gradients(shared("data/wytham_great_tits.csv"), "recruits", "lay_date")
    assert all(says(tits, words) for words in ("year < 2018", "'year' to by", "to 'female'"))
    midges = fs.gradients(shared("data/gall_midge_willow.csv"), "survived", "diameter..density")
    assert says(midges, "Set cluster to 'plant'")


def test_the_findings_count_every_group(broods):
    broods["w"] += 10 * (broods["x"] > 0)
    printed = str(fs.surface(broods, "w", "x", "linear", by="nest %% 7"))
    assert "Of the 7 groups, selection detectably favoured higher x in 7 and lower in 0" in printed
