"""Stages, their tree, its file, and the aster subcommand."""

import pandas as pd
import pytest
from helpers import ROOT
from numpy.testing import assert_allclose
from test_aster import EVERY_FAMILY

import fitscape as fs
from fitscape import Stage
from fitscape.cli.main import main

DATA = ROOT / "tests/peer/simulated_lives.csv"
# Format 1, with every setting. Every later release must read this text.
FORMAT_1 = """format = 1
root = "sown"

[[stage]]
name = "lebt \\"ö\\""
family = "bernoulli"
column = "alive"

[[stage]]
name = "mass"
family = "normal"
after = "lebt \\"ö\\""
sd = 1.5

[[stage]]
name = "galls"
family = "truncated_negative_binomial"
after = "lebt \\"ö\\""
size = 2
truncation = 1

[[stage]]
name = "opened"
family = "bernoulli"
after = "galls"
subsample = true

[[stage]]
name = "seeds"
family = "poisson"
after = "opened"
fitness = true
age = 2
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_format_1(encoding, tmp_path):
    (tmp_path / "life.toml").write_bytes(FORMAT_1.replace("\n", "\r\n").encode(encoding))
    life = fs.LifeHistory(tmp_path / "life.toml")
    assert life.stages[2] == Stage(
        "galls", "truncated_negative_binomial", 'lebt "ö"', size=2, truncation=1
    )
    assert life.save(tmp_path / "again.toml").read_text(encoding="utf-8") == FORMAT_1
    assert fs.LifeHistory(tmp_path / "again.toml") == life


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format = 1", "format = 2", "Upgrade fitscape"),
        ("true", "True", "not valid TOML"),
        ("subsample", "subsampled", "Stage 4 .* Did you mean 'subsample'"),
        ('family = "poisson"', "", "Stage 5 of life.toml has no family"),
        ('"poisson"', '"Poison"', "Did you mean 'poisson'"),
        ("age = 2", "root = 2", "Move that line above"),
        ("fitness = true", 'fitness = "yes"', "true or false"),
    ],
)
def test_bad_files(old, new, message, tmp_path):
    (tmp_path / "life.toml").write_text(FORMAT_1.replace(old, new), encoding="utf-8")
    with pytest.raises(fs.DataError, match=message):
        fs.LifeHistory(tmp_path / "life.toml")


@pytest.mark.parametrize(
    ("stages", "message"),
    [
        ([("a", "poisson"), ("a", "poisson")], "More than one stage"),
        ([("a", "poisson", "b"), ("b", "poisson", "a")], "loop"),
        ([("alive", "bernoulli"), ("b", "poisson", "alvie")], "Did you mean 'alive'"),
        ([("a", "normal"), ("b", "poisson", "a")], "which is normal"),
        ([("a", "poisson"), ("b", "poisson")], "No stage is marked as fitness"),
        ([("all", "poisson")], "another name"),
        ([], "list of Stage"),
    ],
)
def test_bad_trees(stages, message):
    with pytest.raises(fs.OptionError, match=message):
        fs.LifeHistory([Stage(*stage) for stage in stages])


def test_settings_must_suit_the_family():
    for setting in ("size", "sd", "truncation", "subsample"):
        with pytest.raises(fs.OptionError, match=f"Stage 'seeds': (a )?{setting}"):
            Stage("seeds", "poisson", **{setting: 1})


def test_stages_may_come_in_any_order_and_none_is_drawn_over_another():
    life = fs.LifeHistory(EVERY_FAMILY[::-1])
    assert all(parent < j for j, parent in enumerate(life.parents))
    boxes = [text for text in life.plot().axes[0].texts if text.get_bbox_patch()]
    assert len({box.get_position() for box in boxes}) == len(EVERY_FAMILY) + 1


def test_the_subcommand(tmp_path, capsys):
    life = fs.LifeHistory(EVERY_FAMILY, root="sown")
    start, out = [str(DATA), str(life.save(tmp_path / "life.toml"))], tmp_path / "out.csv"
    effects = ["--effects", "z1", "alive, mass ~ C(block)", "fitness ~ z2"]
    main(["aster", *start, *effects, "--out", str(out)])
    fit = fs.aster(DATA, life, {"fitness": "z1 + z2", ("alive", "mass"): "C(block)"})
    assert_allclose(pd.read_csv(out)["estimate"], fit.tidy()["estimate"])
    main(["aster", *start, *effects, "--against", "1"])
    assert "model 2 fits better than model 1" in capsys.readouterr().out
    main(["gradients", start[0], "--fitness", start[1], "--traits", "z1"])
    assert "scaled up" in capsys.readouterr().out
    with pytest.raises(SystemExit, match="2"):
        main(["aster", start[0], str(tmp_path / "absent.toml")])
