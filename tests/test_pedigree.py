"""fs.Pedigree: against R, against the tabular method, and as users really write one."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, reference, shared
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from twins import tabular_relationships

import fitscape as fs
from fitscape.models.random.relatedness import Relatedness

DATA = ROOT / "tests/peer/simulated_relatives.csv"


def written(*rows, columns=("id", "dam", "sire")):
    return pd.DataFrame([row.split(",") for row in rows], columns=list(columns))


def test_against_r():
    theirs, pedigree = json.loads(DATA.with_suffix(".json").read_text()), fs.Pedigree(DATA)
    assert_allclose(pedigree.inbreeding, theirs["inbreeding"], atol=1e-8)
    assert pedigree.log_determinant == pytest.approx(theirs["log_determinant"])


@pytest.mark.parametrize(
    "name", ["gryphon_pedigree", "inbred_pedigree_simulated", "large_pedigree_simulated"]
)
def test_the_shared_pedigrees(name):
    theirs, pedigree = reference(f"plasticity/{name}"), fs.Pedigree(shared(f"data/{name}.csv"))
    F, Q = pedigree.inbreeding, pedigree.inverse
    ours = {
        "n": len(F),
        "n_inbred": (F > 0).sum(),
        "mean_inbreeding": F.mean(),
        "max_inbreeding": F.max(),
        "log_det_A": pedigree.log_determinant,
        "a_inverse_nonzeros": (abs(Q.data) > 1e-12).sum(),
        "a_inverse_trace": Q.trace(),
        "a_inverse_sum": Q.sum(),
        "a_inverse_sum_of_squares": Q.data @ Q.data,
    }
    assert_allclose(list(ours.values()), [theirs[k] for k in ours], 1e-9, 1e-10)
    assert_allclose(F[list(theirs["inbreeding"])], list(theirs["inbreeding"].values()), 1e-9, 1e-10)


def test_against_the_tabular_method(rng):
    parents = np.array([rng.integers(max(i - 12, -1), i, 2) for i in range(120)])
    parents[rng.random(parents.shape) < 0.1] = -1
    table = pd.DataFrame(
        np.column_stack([np.arange(120), parents]) + 1, columns=["id", "dam", "sire"]
    )
    pedigree, A = fs.Pedigree(table.sample(frac=1, random_state=1)), tabular_relationships(parents)
    order = pedigree.ids.astype(int) - 1
    A = A[np.ix_(order, order)]
    assert (parents[:, 0] == parents[:, 1]).sum() > 5
    assert_allclose(pedigree.inbreeding, A.diagonal() - 1, atol=1e-12)
    assert_allclose(pedigree.inverse @ A, np.eye(120), atol=1e-9)
    root = pedigree._descent @ np.eye(120)
    assert_allclose(root @ root.T, A, atol=1e-12)


@pytest.mark.parametrize(
    "table",
    [
        written("9,3,4", "3,1,2", "4,1,2", "1,,", "2,,"),
        written("9,3,4", "3,1,2", "4,1,2", "1,NA,0", "2,*,unknown male", "3,1,2", ",,"),
        written("9,3.0,4.0", "3,1,2", "4,1,2", columns=("Animal", "Mother", "Father")),
        written("9,3,4", "003,1,2", "004,1,2", "001,0,0", "002,0,0"),
        written("9,1e+05,4", "100000,1,2", "4,1,\u200b2", columns=("#id", "dam", "sire")),
        written(
            "1,9,c,d", "2,c,a,b", "3,d,a,b", "4,a,??,", columns=("id", "animal", "dam", "sire")
        ),
        written("9,3,4", "3,0,2", "4,0,2", "0,,", "2,,"),
    ],
)
def test_as_users_write_it(table):
    F = fs.Pedigree(table).inbreeding
    assert (len(F), F["9"], F.sum()) == (5, 0.25, 0.25)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["a,c,", "b,a,", "c,,b", "d,a,b"], "'a', 'b' and 'c' would be among their own ancestors"),
        (["a,a,"], "'a' would be among its own"),
        (["a,x,y", "b,x,y", "a,x,z"], "'a' has different parents in row 2 .* and row 4"),
        (["A1,,", "b,a1,"], "'a1' in row 3 .* only in letter case"),
        (["0,,", "a,0,0"], "'0' is both parents in row 3"),
        (["a,X,X", "b,X,X", "c,a,b"], "may be a code for unknown"),
        (["a,#REF!,"], "spreadsheet error"),
        (["a,x,y", 'b,",y'], "'dam', row 3 .* a ditto mark"),
        (["a,,", "b,a?,"], r"'a\?' in row 3 .* differs from 'a'"),
        (["a,x1,y", "b,X1,y"], "only in letter case"),
        (["a,1,1", "b,2,1", "c,3,2", "d,4,3"], "dam 1 would be sire 1"),
        ([",a,b"], "no id in row 2"),
    ],
)
def test_refusals(rows, message):
    with pytest.raises(fs.DataError, match=message):
        fs.Pedigree(written(*rows))


@st.composite
def families(draw):
    """Each individual's parents among those before it, or -1; and an order for the rows."""
    count = draw(st.integers(2, 12))
    parents = [[draw(st.integers(-1, i - 1)) for _ in "ds"] for i in range(count)]
    return np.array(parents), draw(st.permutations(range(count)))


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(
    families(),
    st.sampled_from(["{}", "{:03}", "1.{}", "Bö {}"]),
    st.sampled_from(["", "NA", "0", "*", "-", "unknown"]),
    st.sampled_from(",;\t"),
)
def test_any_pedigree_in_any_spelling(tmp_path_factory, family, spelling, unknown, separator):
    parents, order = family
    ids = [*(spelling.format(i + 1) for i in range(len(parents))), unknown]
    rows = [
        ["Sire", "Animal", "Dam"],
        *([ids[parents[i, 1]], ids[i], ids[parents[i, 0]]] for i in order),
    ]
    path = tmp_path_factory.getbasetemp() / "pedigree.csv"
    path.write_text("\n".join(map(separator.join, rows)), encoding="utf-8")
    related, A = Relatedness.of("id", path), tabular_relationships(parents)[np.ix_(order, order)]
    assert list(related.levels) == [ids[i] for i in order]
    assert_allclose(related.precision @ A, np.eye(len(A)), atol=1e-7)


@settings(derandomize=True, deadline=None, max_examples=30, database=None)
@given(families())
def test_any_loop_is_found(family):
    parents, line = family[0], family[1][: len(family[1]) // 2]
    parents[line, 1] = np.roll(line, 1)
    table = pd.DataFrame(parents + 1, columns=["dam", "sire"]).assign(id=lambda t: t.index + 1)
    with pytest.raises(fs.DataError, match="own ancestors"):
        fs.Pedigree(table)


def test_a_pedigree_on_its_own_sheet(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "study.xlsx") as book:
        pd.DataFrame({"id": range(9), "mass": range(9)}).to_excel(book, sheet_name="birds")
        written("9,3,4", "3,1,2", "4,1,2").to_excel(book, sheet_name="kin", startrow=2)
    assert Relatedness.of("id", path).diagonal.max() == 1.25


MATRICES = {
    "one triangle": lambda K: K.where(np.tri(4, dtype=bool)).to_csv(),
    "no column of ids": lambda K: K.to_csv(index=False),
    "counted rows": lambda K: K.reset_index().to_csv(),
    "no heading over the ids": lambda K: K.to_csv(sep="\t", index_label=False),
    "title and empty columns": lambda K: "Kinship\n" + K.to_csv().replace("\n", ",,\n"),
}


@pytest.mark.parametrize("ids", [["a", "b", "c", "d"], [1, 2, 3, 4]])
@pytest.mark.parametrize("form", MATRICES)
def test_matrices_as_users_save_them(tmp_path, form, ids):
    K = tabular_relationships(np.array([[-1, -1], [-1, -1], [0, 1], [0, 2]]))
    (path := tmp_path / "K.csv").write_text(MATRICES[form](pd.DataFrame(K, ids, ids)), newline="")
    related = Relatedness.of("id", path)
    assert related.levels == tuple(map(str, ids))
    assert_allclose(related.precision @ K, np.eye(4), atol=1e-12)
