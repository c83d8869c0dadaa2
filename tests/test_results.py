"""What every result promises: a tidy table, figures, a report, and safe files."""

import base64
import copy
import dataclasses
import json
import pickle
import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from pandas.testing import assert_frame_equal
from python_calamine import CalamineWorkbook

import fitscape as fs
from fitscape.display.account import beside, figure
from fitscape.display.references import cited_in

COLUMNS = ["quantity", "term", "group", "estimate", "std_error", "lower", "upper", "p_value"]
TRAITS = ["size", "day"]
ANALYSES = {
    "plain": lambda t: fs.gradients(t, "seeds", TRAITS, covariates="block", scale="mean"),
    "groups": lambda t: fs.gradients(t, "seeds > 4", TRAITS, by="site", errors="bootstrap"),
    "many groups": lambda t: fs.gradients(t, "seeds", "size", by=["site", "block"], errors="hc3"),
    "means": lambda t: fs.gradients(t, "seeds", "size", means="line", errors="classical"),
    "components": lambda t: fs.gradients(
        t, "seeds", [*TRAITS, "moisture", "line", "log(size)", "sqrt(day)"], components=2, by="site"
    ),
    "ridge": lambda t: fs.gradients(t, "seeds", TRAITS, ridge=0.2, by="site"),
    "canonical": lambda t: fs.gradients(t, "seeds", TRAITS, by="site").canonical(99),
    "episodes": lambda t: fs.episodes(t, ["seeds > 2", "seeds"], TRAITS, by="site"),
    "mixed": lambda t: fs.mixed(
        t, "size ~ day + block + (day | site) + (1 | line)", residual="day"
    ),
    "counts": lambda t: fs.mixed(t, "seeds ~ size + (1 | mother)", family="negative_binomial"),
    "glm": lambda t: fs.mixed(t, "seeds > 4 ~ 1"),
    "bootstrap": lambda t: fs.mixed(t, "size ~ day + (1 | line)").bootstrap(replicates=20),
    "comparison": lambda t: fs.compare(fs.mixed(t, "size ~ 1"), fs.mixed(t, "size ~ (1 | site)")),
    "published": lambda t: fs.back_project([[0.8, 0.6], [0.6, -0.8]], [0.2, 0.1], [0.05, 0.1]),
}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data

    def figures(self):
        return [base64.b64decode(link.split(",")[1]).decode() for link in self.links[1:]]


@pytest.mark.parametrize("name", ANALYSES)
def test_the_promises_of_a_result(plants, tmp_path, name):
    result = ANALYSES[name](plants)
    table = result.tidy()
    assert list(table.columns) == COLUMNS
    assert not table.duplicated(COLUMNS[:3]).any()
    assert table["estimate"].notna().all()
    for twin in (pickle.loads(pickle.dumps(result)), copy.deepcopy(result)):
        assert_frame_equal(twin.tidy(), table)
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.n = 0
    assert isinstance(result.plot(), Figure)
    assert not re.search(r"\bnan\b|\bNone\b|np\.", str(result))
    assert "<table>" in result._repr_html_()

    page = Page(result.report(tmp_path / "report.html").read_text(encoding="utf-8"))
    assert all(link.startswith("data:") for link in page.links)
    assert all("<svg" in svg for svg in page.figures())
    assert all(note in page.text for note in result.notes)
    methods = result._account().methods
    citations = set(re.findall(r"([A-Z][\w-]+)(?: et al\.)? \(?((?:19|20)\d\d)", methods))
    references = cited_in(methods)
    assert len(references) == len(citations) > 0
    assert all(reference in page.text for reference in references)


def test_changing_what_a_result_hands_out_does_not_change_it(plants):
    result = fs.gradients(plants, "seeds", TRAITS, components=2)
    before = result.tidy()
    for part in (result.beta, result.gamma, result.eigenvectors, result.beta_path, result.tidy()):
        part.iloc[0] = np.nan
    plants["size"] *= 2
    assert_frame_equal(result.tidy(), before)


def test_users_text_stays_text(plants, tmp_path):
    script, formula, dollars = "<script>alert(1)</script>", "=1+1", r"$\frac cost$"
    table = plants.rename(columns={"size": formula, "day": dollars})
    table["site"] = table["site"].map({"north": script, "south": "_x\x1b[2J", "west": "{=2}"})
    result = fs.gradients(table, "seeds", [formula, dollars], by="site")
    assert "\x1b" not in str(result)

    page = Page(result.save(tmp_path / "a.html").read_text(encoding="utf-8"))
    assert "script" not in page.tags | Page(result._repr_html_()).tags
    assert script in page.text
    assert dollars in page.figures()[0]
    assert "_x" in page.figures()[0]
    result.plot().savefig(tmp_path / "later.png")

    assert f"'{formula}" in set(pd.read_csv(result.save(tmp_path / "a.csv"))["term"])
    book = CalamineWorkbook.from_path(result.save(tmp_path / "a.xlsx"))
    cells = {cell for row in book.get_sheet_by_index(0).to_python() for cell in row}
    assert {formula, "{=2}"} <= cells


ODD = r"_$\q$<i>"
WITH_ODD_NAMES = {
    "episodes": lambda t: fs.episodes(t, ["seeds > 2", "seeds"], ODD, by="site"),
    "surface": lambda t: fs.surface(t, "seeds", ODD, "linear", by="site"),
    "aster": lambda t: fs.aster(t, fs.LifeHistory([fs.Stage(ODD, "normal")]), "site"),
    "mixed": lambda t: fs.mixed(t, f"`{ODD}` ~ site + (1 | line)"),
    "reaction norms": lambda t: fs.reaction_norms(t, ODD, "day", "line", residuals="homogeneous"),
    "forecast": lambda t: fs.forecast(pd.DataFrame(1.0, [ODD], [ODD]), {ODD: 0.1}),
}


@pytest.mark.parametrize("name", WITH_ODD_NAMES)
def test_users_text_stays_text_in_other_analyses(plants, name):
    table = plants.rename(columns={"size": ODD}).assign(site=ODD + plants["site"])
    result = WITH_ODD_NAMES[name](table)
    texts = [text for text in result.plot().findobj(Text) if "$" in text.get_text()]
    assert texts
    assert all(ODD in text.get_text() and not text.get_parse_math() for text in texts)
    assert ODD in str(result)
    assert ODD in Page(result._repr_html_()).text


def test_every_kind_of_file(plants, tmp_path):
    result = fs.gradients(plants, "seeds", TRAITS, by="site")
    records = json.loads(result.save(tmp_path / "a.json").read_text(), parse_constant=pytest.fail)
    for table in (
        pd.DataFrame(records),
        pd.read_csv(result.save(tmp_path / "a.csv")),
        pd.read_excel(result.save(tmp_path / "a.xlsx"), engine="calamine"),
    ):
        assert_frame_equal(table, result.tidy())
    for ending, start in {"png": b"\x89PNG", "pdf": b"%PDF", "svg": b"<?xml"}.items():
        assert result.save(tmp_path / f"a.{ending}", "fitness").read_bytes().startswith(start)
    with pytest.raises(fs.OptionError, match="'gradients', 'gamma' or 'fitness'"):
        result.plot("path")


def test_no_output_replaces_the_data(plants, tmp_path):
    path = tmp_path / "plants.csv"
    plants.to_csv(path)
    before = path.read_bytes()
    result = fs.gradients(path, "seeds", TRAITS)
    for write in (result.save, result.report, result.canonical(19).save):
        with pytest.raises(fs.OptionError, match="holds the data"):
            write(tmp_path / ".." / tmp_path.name / "plants.csv")
    assert path.read_bytes() == before


def test_no_output_replaces_another_input(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sheep = fs.simulate.animal_model(30, seed=1)
    sheep.to_csv("sheep.csv", index=False)
    sheep.to_csv("pedigree.csv", index=False)
    pd.DataFrame(np.eye(2), list("ab"), list("ab")).to_csv("G.csv")
    life = fs.LifeHistory([fs.Stage("fitness", "poisson")]).save("life.toml")
    trait = sheep.columns[4]
    plain = fs.mixed(sheep, f"{trait} ~ 1")
    related = fs.mixed(sheep, f"{trait} ~ (1 | id)", related={"id": "pedigree.csv"})
    genetics = fs.animal_model(sheep, trait, "id", fs.Pedigree("pedigree.csv"))
    forecast = fs.forecast(genetics, fs.gradients("sheep.csv", life, trait))
    for result, names in [
        (fs.gradients(fs.read_table("sheep.csv")[5:], "fitness", trait), ["sheep.csv"]),
        (fs.compare(plain, related), ["pedigree.csv"]),
        (forecast, ["pedigree.csv", "sheep.csv", "life.toml"]),
        (fs.aster(sheep, life), ["life.toml"]),
        (fs.forecast("G.csv", [0.1, 0.2]), ["G.csv"]),
        (fs.power("gradients", replicates=2, n_jobs=1, checkpoint="run.csv"), ["run.csv"]),
    ]:
        for name in names:
            (link := tmp_path / "link.csv").hardlink_to(name)
            with pytest.raises(fs.OptionError, match="another input"):
                pickle.loads(pickle.dumps(result)).save(link)
            link.unlink()


def test_a_failed_write_leaves_the_old_file(plants, tmp_path, monkeypatch):
    path = tmp_path / "table.csv"
    path.write_text("old")

    def fill_the_disk(draft, content):
        draft.write_text("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(type(path), "write_bytes", fill_the_disk)
    with pytest.raises(fs.OptionError, match="No space left"):
        fs.gradients(plants, "seeds", TRAITS).save(path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("table.csv", "old")]


def test_figures_suit_their_size():
    assert [figure(x) for x in (0.012345, 1234.5, 2e-9, np.nan)] == [
        "0.0123",
        "1,234",
        "2.00e-09",
        "-",
    ]
    assert beside(-0.4264, 0.091) == "-0.426"
    assert beside(-0.0001, 0.091) == "0.000"
    assert beside(0.000123, 0.000021) == "0.000123"
    assert beside(-25.81, 5.1) == "-25.81"
