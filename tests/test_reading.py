"""Files as people save them give the same result as a clean one, or a message with the cause."""

import io
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import rdata
from helpers import assert_meets, pick, reference, says, shared
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import fitscape as fs
from fitscape.tables import workbooks
from fitscape.tables.reading import load


@pytest.fixture
def birds():
    table = fs.simulate.gradients(
        40, beta=[0.3, -0.2], fitness="survival", traits=["wing", "mass"], seed=1
    )
    return pd.DataFrame(
        {
            "ring": [f"b{i}" for i in range(40)],
            "site": ["Umeå", "Lund"] * 20,
            "survived": table["fitness"].to_numpy(),
            "wing": (table["wing"].to_numpy() - 10).round(2),
            "mass": (table["mass"].to_numpy() * 140).round(1),
        }
    )


def analyse(data, **options):
    return fs.gradients(data, "survived", ["wing", "mass"], by="site", **options)


def csv(table, **how):
    return table.to_csv(**{"index": False, "lineterminator": "\n"} | how)


def saved(tmp_path, content, name="birds.csv"):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def with_cell(table, row, column, value):
    changed = table.astype(object)
    changed.loc[row, column] = value
    return changed


def words(yes, no):
    return lambda t: csv(t.assign(survived=t["survived"].map({1: yes, 0: no})))


SAME = {
    "tabs": lambda t: csv(t, sep="\t"),
    "bars": lambda t: csv(t, sep="|"),
    "semicolons": lambda t: csv(t, sep=";"),
    "semicolons and decimal commas": lambda t: csv(t, sep=";", decimal=","),
    "tabs and decimal commas": lambda t: csv(t, sep="\t", decimal=","),
    "quoted decimal commas": lambda t: csv(t, decimal=","),
    "aligned by spaces": lambda t: t.to_string(index=False),
    "R's write.table": lambda t: csv(
        t.rename(str), sep=" ", index=True, index_label=False, quoting=2
    ),
    "R's write.csv": lambda t: csv(t, index=True, quoting=2),
    "cp1252": lambda t: csv(t).encode("cp1252"),
    "UTF-16": lambda t: csv(t, sep="\t").encode("utf-16"),
    "byte-order mark": lambda t: csv(t).encode("utf-8-sig"),
    "CR": lambda t: csv(t, lineterminator="\r"),
    "CRLF": lambda t: csv(t, lineterminator="\r\n"),
    "title": lambda t: 'Sparrows, 2020\n"Weighed\nat dawn",,\n\n' + csv(t),
    "title that names columns": lambda t: "wing,in mm\nmass,in g\n" + csv(t),
    "Excel's sep line": lambda t: "sep=;\n" + csv(t, sep=";", decimal=","),
    "row of group names": lambda t: ",,fate,size,\n" + csv(t),
    "empty rows": lambda t: csv(t).replace("\nb7,", "\n\n,,,,\n  \nb7,") + ",,,,\n\n",
    "spaces": lambda t: csv(t).replace(",", " , "),
    "trailing separators": lambda t: csv(t).replace("\n", ",,\n"),
    "omitted last cells": lambda t: csv(t).replace("mass\n", "mass,remark\n"),
    "remarks in unnamed columns": lambda t: csv(
        t.assign(a=[""] * 39 + ["average"], b=[""] * 20 + ["ring lost"] + [""] * 19)
    ).replace(",a,b\n", ",,\n"),
    "spaces and decimal commas": lambda t: csv(t, sep=" ", decimal=","),
    "a header made a comment": lambda t: "# " + csv(t[[*t.columns[1:], "ring"]]),
    "invisible marks": lambda t: (
        csv(t).replace("mass", "mass\u200b").replace("b3,Lund,", "b3,\ufeffLund,\u200e")
    ),
    "header case": lambda t: csv(t.rename(columns=str.upper)),
    "typographic minus": lambda t: csv(t).replace("-", "−"),
    "thousands commas": lambda t: csv(t.assign(mass=t["mass"].map("{:,.1f}".format))),
    "thousands points": lambda t: csv(
        t.assign(mass=t["mass"].map("{:,.1f}".format).str.translate({44: 46, 46: 44})),
        sep=";",
        decimal=",",
    ),
    "yes and no": words("Yes", "no"),
    "T and F": words("T", "F"),
    "TRUE and FALSE": words("TRUE", "FALSE"),
    "alive and dead": words("alive", "Dead"),
    "all at once": lambda t: (
        "Sparvar; vår 2020\r\r" + csv(t, sep=";", decimal=",", lineterminator="\r")
    ).encode("cp1252"),
}


@pytest.mark.parametrize("form", SAME)
def test_same_result_as_a_clean_file(birds, tmp_path, form):
    path, clean = saved(tmp_path, SAME[form](birds)), analyse(birds).tidy()
    assert_frame_equal(analyse(path).tidy(), clean)
    assert_frame_equal(analyse(fs.read_table(path)).tidy(), clean)


REFUSED = {
    "totals row": (
        lambda t: csv(t) + "Total,,21,3.5,56000\n",
        "row 42 looks like a row of totals.*'Total'",
    ),
    "unlabelled totals": (
        lambda t: csv(t) + f"x,Lund,{t['survived'].sum()},,{t['mass'].sum()}\n",
        "row 42 looks like a row of totals.*sum of 'survived' and 'mass'",
    ),
    "unlabelled means": (
        lambda t: csv(t) + f",,{t['survived'].mean()},{t['wing'].mean()},{t['mass'].mean()}\n",
        "row 42 .* the mean of",
    ),
    "subtotal": (
        lambda t: csv(t).replace("\nb9,", f"\nLund total,,,,{t['mass'][:9].sum()}\nb9,"),
        "row 11 looks like a row of totals",
    ),
    "a mean under each site": (
        lambda t: "".join(
            csv(own, header=site == "Lund")
            + f"Mean,,{own['survived'].mean():.2f},,{own['mass'].mean():.0f}\n"
            for site, own in t.groupby("site")
        ),
        "row 22 looks like a row of totals",
    ),
    "totals first": (
        lambda t: csv(t).replace("mass\n", f"mass\nTotal,,,,{t['mass'].sum()}\n"),
        "row 2 looks like a row of totals",
    ),
    "maximum": (lambda t: csv(t) + f"Max,,1,{t['wing'].max()},{t['mass'].max()}\n", "says 'Max'"),
    "unnamed last column": (
        lambda t: csv(t.assign(year=2019), sep="\t").replace("\tyear", ""),
        "Row 2 has 6 cells",
    ),
    "thousands in a file of whole numbers": (
        lambda t: csv(
            t.assign(wing=range(40), mass=(t["mass"] - 400).map("{:,.0f}".format)), sep=";"
        ),
        r"could mean 1\d\d\d or 1\.\d",
    ),
    "unit": (lambda t: csv(with_cell(t, 3, "mass", "12 g")), "'mass', row 5: '12 g' .* a unit"),
    "row under a title": (
        lambda t: "Birds\n\n" + csv(with_cell(t, 3, "mass", "lost")),
        "'mass', row 7: 'lost' is not a number",
    ),
    "trace": (lambda t: csv(with_cell(t, 3, "mass", "T")), "row 5: 'T' is not a number"),
    "limit": (lambda t: csv(with_cell(t, 3, "mass", "<0.1")), "is a limit"),
    "date": (lambda t: csv(with_cell(t, 3, "mass", "7-Mar")), "is a date"),
    "spreadsheet error": (lambda t: csv(with_cell(t, 3, "mass", "#REF!")), "spreadsheet error"),
    "infinity": (lambda t: csv(with_cell(t, 3, "mass", "inf")), "row 5: inf is not a finite"),
    "code for missing": (lambda t: csv(with_cell(t, 3, "mass", -999)), "row 5.*code for missing"),
    "two spellings": (
        lambda t: csv(with_cell(t, 3, "site", "lund")),
        "'Lund' in row 3 and 'lund' in row 5",
    ),
    "survival as 1 and 2": (
        lambda t: csv(t.assign(survived=t["survived"] + 1)),
        "only 1 and 2.*survived == 2",
    ),
    "thousands or decimals": (
        lambda t: csv(t.assign(mass=t["mass"].map("{:,.0f}".format))),
        r"'mass', row 2: .* could mean 1\d\d\d or 1\.\d\d\d",
    ),
    "units row": (lambda t: csv(t).replace("mass\n", "mass\n,,,mm,g\n"), "row 2.*holds units"),
    "second header": (lambda t: csv(t) + csv(t), "row 42: 'wing' repeats the header"),
    "no header": (lambda t: csv(t, header=False), "no header row"),
    "header only": (lambda t: csv(t[:0]), "no row of data"),
    "empty": (lambda t: "", "is empty"),
    "misspelt": (lambda t: csv(t).replace("mass", "masss"), "no column 'mass'.*mean 'masss'"),
    "same name twice": (lambda t: csv(t).replace("ring", "mass"), "column 1.*column 5"),
    "extra cell": (lambda t: csv(t).replace("b3,", "b,3,"), "Row 5 has 6 cells"),
    "lost cell": (lambda t: csv(t).replace("b3,", ""), "Row 5 has 4 cells"),
    "ditto marks": (
        lambda t: csv(t).replace("b3,", '",').replace("b5,", '",'),
        "row 5 opens a quotation mark",
    ),
    "quoted ditto mark": (lambda t: csv(with_cell(t, 3, "site", '"')), "row 5: .* a ditto mark"),
    "error among labels": (
        lambda t: csv(with_cell(t, 3, "site", "#REF!")),
        "'site', row 5: '#REF!' is a spreadsheet error",
    ),
    "rounded tags": (
        lambda t: csv(t.assign(site=["9.85E+14", "9.82E+14"] * 20)),
        "spreadsheet has rounded",
    ),
    "a label for the rows below": (
        lambda t: csv(t.assign(site=["Lund", *[""] * 19, "Umeå", *[""] * 19])),
        "'site' gives each label once.*row 3",
    ),
    "transposed": (lambda t: csv(t.T, index=True, header=False), "run down the first column"),
    "rows in one cell": (
        lambda t: "".join(f'"{line}"\n' for line in csv(t).splitlines()),
        "each row is a single cell",
    ),
    "open quote": (lambda t: csv(t).replace("b3,", '"b3,'), "quotation mark"),
    "not text": (lambda t: bytes(range(256)) * 4, "not text"),
}


@pytest.mark.parametrize("form", REFUSED)
def test_message_names_the_cause(birds, tmp_path, form):
    make, message = REFUSED[form]
    with pytest.raises(fs.DataError, match=message):
        analyse(saved(tmp_path, make(birds)))


def test_doses_and_sparse_columns_are_labels(birds, tmp_path):
    doses = csv(birds.assign(site=["1E+10", "5.00E+11"] * 20))
    assert analyse(saved(tmp_path, doses)).n == 40
    birds["ring"] = birds["ring"].where(np.arange(40) % 4 == 0)
    assert fs.gradients(birds, "missing(ring)", "mass").n == 40


@pytest.mark.parametrize("blank", ["", " ", "NA", "n/a", "NaN", ".", "-", "?", "#N/A", "missing"])
def test_spellings_of_missing(birds, tmp_path, blank):
    result = analyse(saved(tmp_path, csv(with_cell(birds, 3, "mass", blank))))
    assert result.notes[0].startswith("Dropped 1 of 40 rows for missing values: 1 in 'mass'")
    assert_frame_equal(result.tidy(), analyse(birds.drop(3)).tidy())


def test_stated_decimal_mark_settles_thousands(birds, tmp_path):
    path = saved(tmp_path, csv(birds.assign(mass=birds["mass"].map("{:,.0f}".format))))
    assert_allclose(fs.read_table(path, decimal=".")["mass"], birds["mass"], atol=0.5)
    assert_allclose(fs.read_table(path, decimal=",")["mass"], birds["mass"] / 1000, atol=0.001)


@pytest.mark.parametrize(
    "labels", [["1.1", "1.10"], ["-", "None"], ["007", "7"], ["a", "total"], ["F", "N"]]
)
def test_labels_stay_text(birds, tmp_path, labels):
    path = saved(tmp_path, csv(birds.assign(site=labels * 20)))
    assert list(analyse(path).groups) == labels
    assert list(analyse(fs.read_table(path)).groups) == labels


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("id,dam,sire,\nA1,D1,S1,\nA2,D1,S2,twin\nA3,D2,S1,", ["id", "dam", "sire", "column_4"]),
        (",id,dam\n0,A1,D1\n1,A2,D1\n2,A3,D2", ["column_1", "id", "dam"]),
        ("plant,2018,2019\na,3,7\nb,5,1\nc,0,2", ["plant", "2018", "2019"]),
    ],
)
def test_header_without_names_to_look_for(tmp_path, text, columns):
    table = fs.read_table(saved(tmp_path, text))
    assert (list(table.columns), len(table)) == (columns, 3)


@pytest.mark.parametrize("levels", [["None", "N"], ["10 C", "20 C"], ["0", "1", "2", "3+"]])
def test_classes_that_resemble_numbers(birds, tmp_path, levels):
    path = saved(tmp_path, csv(birds.assign(dose=np.resize(levels, 40))))
    result = fs.gradients(path, "survived", "wing", covariates="dose")
    assert says(result, f"dose as a factor with {len(levels)} levels")


@pytest.mark.parametrize(("form", "cell"), [("({})", r"\(\d+\)"), ("{}g", r"\d+g")])
def test_measurements_with_marks_are_no_factor(birds, form, cell):
    table = birds.assign(load=[form.format(i // 2) for i in range(40)])
    with pytest.raises(fs.DataError, match=f"'load', row 2 .*: '{cell}'"):
        fs.gradients(table, "survived", "wing", covariates="load")


def test_read_table_tells_codes_from_measurements(tmp_path):
    rows = [f"1.{i},{x}" for i, x in enumerate(["1.1", "1.10", "1.05", *range(9)], 1)]
    table = fs.read_table(saved(tmp_path, "\n".join(["chick,mass", *rows])))
    assert table["chick"].tolist() == [f"1.{i}" for i in range(1, 13)]
    assert table["mass"].tolist()[:3] == [1.1, 1.1, 1.05]


def test_genotypes_can_differ_in_case_alone(birds):
    table = birds.assign(site=["Aa", "aa"] * 20)
    assert list(fs.gradients(table, "survived", "wing", by="verbatim(site)").groups) == ["Aa", "aa"]


def test_read_table_gives_plain_columns(birds, tmp_path):
    path = saved(tmp_path, "Title\n" + csv(birds, sep=";", decimal=","))
    assert_frame_equal(fs.read_table(path), birds)
    assert fs.read_table(path, labels="survived")["survived"].isin(["0", "1"]).all()


def test_workbook(birds, tmp_path):
    path = tmp_path / "birds.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["Weighed at dawn"]}).to_excel(book, sheet_name="notes", index=False)
        birds.to_excel(book, sheet_name="2020", index=False, startrow=2, startcol=1)
        book.sheets["2020"].write(0, 0, "Sparrows")
    assert_frame_equal(analyse(path).tidy(), analyse(birds).tidy())
    assert_frame_equal(fs.read_table(path), birds)

    with pd.ExcelWriter(path) as book:
        birds.to_excel(book, sheet_name="2020", index=False)
        with_cell(birds, 3, "mass", "12 g").to_excel(book, sheet_name="2021", index=False)
    with pytest.raises(fs.DataError, match=r"several sheets.*'2020' and '2021'"):
        analyse(path)
    assert_frame_equal(fs.read_table(path, sheet="2020"), birds)
    with pytest.raises(fs.DataError, match="no sheet '2022'"):
        fs.read_table(path, sheet="2022")


def test_an_error_in_a_workbook_is_no_blank(birds, tmp_path):
    for error in ("#N/A", "#DIV/0!"):
        with pd.ExcelWriter(tmp_path / f"{error[1]}.xlsx") as book:
            birds.to_excel(book, index=False)
            book.sheets["Sheet1"].write_formula("E5", "=1/0", None, error)
    assert analyse(tmp_path / "N.xlsx").n == 39
    with pytest.raises(fs.DataError, match="'mass', row 5: '#DIV/0!' is a spreadsheet error"):
        analyse(tmp_path / "D.xlsx")


def test_merged_labels_belong_to_every_row(birds, tmp_path):
    birds.sort_values("site").set_index(["site", "ring"]).to_excel(tmp_path / "birds.xlsx")
    assert_frame_equal(analyse(tmp_path / "birds.xlsx").tidy(), analyse(birds).tidy())


def test_workbook_that_is_none_or_too_large(birds, tmp_path, monkeypatch):
    with pytest.raises(fs.DataError, match="cannot be opened as a workbook"):
        analyse(saved(tmp_path, csv(birds), "birds.xlsx"))
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", " " * 2000)
    monkeypatch.setattr(workbooks, "MOST_UNPACKED_BYTES", 1000)
    with pytest.raises(fs.DataError, match="limit for a workbook"):
        analyse(saved(tmp_path, packed.getvalue(), "birds.xlsx"))


def test_other_tables_and_files(birds, tmp_path):
    birds.to_parquet(tmp_path / "birds.parquet")
    plain = birds.astype({"ring": object, "site": object, "survived": float})
    rdata.write_rds(tmp_path / "birds.rds", plain)
    rdata.write_rda(tmp_path / "birds.RData", {"birds": plain, "note": "x"})
    for data in (
        pl.from_pandas(birds),
        pa.Table.from_pandas(birds),
        birds.convert_dtypes(),
        birds.astype({"site": "category", "survived": bool}),
        birds.set_index("site"),
        birds.assign(lists=[[1, 2]] * 40),
        pl.from_pandas(birds).with_columns(both=pl.struct("wing", "mass")),
        birds.to_dict("list"),
        *tmp_path.iterdir(),
    ):
        assert_frame_equal(analyse(data).tidy(), analyse(birds).tidy())


def test_missing_file_and_other_things(birds, tmp_path):
    saved(tmp_path, csv(birds))
    with pytest.raises(fs.DataError, match=r"no file.*Did you mean 'birds\.csv'"):
        analyse(tmp_path / "bird.csv")
    with pytest.raises(fs.DataError, match="This ndarray is none"):
        analyse(np.ones((9, 3)))


def test_row_of_a_filtered_frame_is_the_spreadsheets(birds):
    with pytest.raises(fs.DataError, match=r"row 32 \(index 30\)"):
        analyse(with_cell(birds, 30, "mass", "lost")[10:])


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(st.text('ab1.,;\t"\n\r -é', max_size=60))
def test_any_text_is_read_or_refused(tmp_path_factory, text):
    path = saved(tmp_path_factory.getbasetemp(), text)
    try:
        assert len(fs.read_table(path)) > 0
    except fs.DataError as error:
        assert "birds.csv" in str(error)  # noqa: PT017


LABELS = st.text('abÅ1 ,;|"-', min_size=1, max_size=6).map(lambda text: f"x{text}y")
NUMBERS = st.none() | st.integers(-(10**7), 10**7).map(lambda cents: cents / 100)


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(
    rows=st.lists(st.tuples(LABELS, NUMBERS, NUMBERS), min_size=1, max_size=8),
    marks=st.sampled_from([",.", ",,", ";.", ";,", "\t.", "\t,", "|."]),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    title=st.sampled_from(["", "Birds\n\n", "Birds; weighed, at dawn\n"]),
    blank=st.sampled_from(["", "NA", "."]),
)
def test_a_saved_table_reads_back(tmp_path_factory, rows, marks, end, encoding, title, blank):
    table = pd.DataFrame(rows, columns=["site", "wing", "mass"]).astype(
        {"wing": float, "mass": float}
    )
    text = title + csv(table, sep=marks[0], decimal=marks[1], na_rep=blank)
    path = saved(tmp_path_factory.getbasetemp(), text.replace("\n", end).encode(encoding))
    found = load(path, list(table), individuals=False)
    sites = found.labels("site", verbatim=True)
    assert [sites.levels[code] for code in sites.codes] == [" ".join(r[0].split()) for r in rows]
    for name in ("wing", "mass"):
        assert_allclose(found.numbers_at(found.position(name)), table[name], rtol=1e-14)
    assert found.row(0) == f"row {title.count(chr(10)) + 2}"


def as_found(name):
    return shared(f"data/as_found/{name}")


def test_found_sparrows():
    traits = "TotalLength_mm..SternumL_in"
    result = fs.gradients(as_found("bumpus_cr_line_ends.csv"), "W", traits, by="Sex")
    theirs = reference("gradients/bumpus_lande_arnold")
    for code, sex in (("0", "female"), ("1", "male")):
        assert_allclose(result.groups[code].beta, list(theirs[sex]["linear"]["beta"].values()))
    with pytest.raises(fs.DataError, match="no header row"):
        fs.gradients(as_found("bumpus_no_header.xls"), "survived", "weight")


def test_found_penstemon():
    theirs = reference("gradients/penstemon_pc_regression")
    result = fs.gradients(as_found("penstemon_scent.txt"), "fitness", theirs["traits"])
    assert_meets(pick(result, "beta"), theirs["least_squares"]["beta"])
    with pytest.raises(fs.DataError, match=r"Did you mean 'Pop\$'"):
        fs.gradients(as_found("penstemon_scent.txt"), "fitness", "linalool", by="Pop")


def test_found_bullfrogs():
    path = as_found("bullfrogs_howard.csv")
    result = fs.gradients(path, "WTotalHatch", "BodySize_mm", scale="none")
    frogs = pd.read_csv(path)
    w = frogs["WTotalHatch"] / frogs["WTotalHatch"].mean()
    assert_allclose(result.differentials, w.cov(frogs["BodySize_mm"]))
    assert says(result, "'BodySize_mm' is 44 in row 2")


def test_found_pupfish():
    result = fs.gradients(
        as_found("pupfish_crescent_pond.csv"), "survival", "jaw..SL", by="density", gamma=False
    )
    clean = fs.gradients(
        shared("data/pupfish_hybrids.csv"),
        "survival",
        "jaw..SL",
        by="density",
        where="lake == 'CP'",
        gamma=False,
    )
    assert_allclose(result.beta, clean.beta)
    assert "101 in 'survival'. Fitness is blank throughout 'bozo', 'bull'" in result.notes[0]


def test_found_sea_squirts():
    path, fitness = as_found("sea_squirt_larvae.csv"), "wetWeight4months_g"
    with pytest.raises(fs.DataError, match=r"blank in 91 rows .* never zero"):
        fs.gradients(path, fitness, "larvalArea_um2")
    result = fs.gradients(path, fitness, "larvalArea_um2", missing_fitness="zero")
    assert_allclose(
        result.beta, fs.gradients(pd.read_csv(path).fillna(0), fitness, "larvalArea_um2").beta
    )
    assert result.n == 165


def test_found_finches():
    path, traits = as_found("small_ground_finch_floreana.txt"), ["bill_depth", "wing_length"]
    finches = pd.read_csv(path, sep="\t", na_values=" ")[["Resighted", *traits]].dropna()
    result = fs.gradients(path, "Resighted", traits)
    assert result.n == len(finches)
    assert_allclose(result.beta, fs.gradients(finches, "Resighted", traits).beta)
    assert "134 in 'Resighted'" in result.notes[0]


def test_a_table_that_was_read_does_not_give_away_its_folder(birds, tmp_path):
    table = fs.read_table(saved(tmp_path, csv(birds), "birds.csv"))
    assert tmp_path.name.encode() not in table.to_parquet()
