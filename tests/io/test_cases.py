"""Files that invite a plausible but wrong reading: those in cases/, and others of the same kinds."""

import io
import pickle
import re
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from test_reading import ARFF, BODY, CLEAN, HEAD, NAMES, ROWS, cells, npz, written, xlsx, zipped

import gpucomplexity as gcx
from gpucomplexity.data.validation import check_dataset
from gpucomplexity.errors import InputError
from gpucomplexity.io import read_table

pytestmark = pytest.mark.filterwarnings("ignore::gpucomplexity.errors.DataWarning")

CASES = Path(__file__).parent / "cases"
X = np.random.default_rng(0).normal(size=(40, 3)).round(3)
Y = np.arange(40) % 2


def csv(header=True, **columns):
    return pd.DataFrame(columns).to_csv(index=False, header=header)


def npy(array):
    return written(lambda file: np.save(file, array))


def mat(**arrays):
    return written(lambda file: scipy.io.savemat(file, arrays))


def arff(body, relation="r", extra="", **attributes):
    declared = "".join(f"@attribute {name} {kind}\n" for name, kind in attributes.items())
    return f"@relation {relation}\n{declared}{extra}@data\n{body}"


@pytest.mark.parametrize(
    ("name", "n_features", "n_classes"),
    [
        ("foot2.xlsx", 3, 2),
        ("orange.tab", 2, 2),
        ("merged.xlsx", 3, 2),
        ("side.xlsx", 3, 2),
        ("declared_NA.arff", 1, 3),
        ("case_classes.arff", 1, 2),
        ("nominal_many.arff", 2, 2),
        ("tabs.arff", 2, 2),
        ("trailing_comment.arff", 2, 2),
        ("emb.jsonl", 6, 2),
        ("emb.parquet", 8, 2),
    ],
)
def test_every_row_feature_and_class_arrives(name, n_features, n_classes):
    table = read_table(CASES / name)
    data = check_dataset(table.X, table.y)
    assert (data.values.shape, len(data.classes)) == ((len(table.X), n_features), n_classes)
    assert len(table.X) == (len(pd.read_parquet(CASES / name)) if name == "emb.parquet" else 40)


@pytest.mark.parametrize(
    "name", ["parts.parquet", "a.svm.bz2", "a.csv.zst", "a.csv.zip", "a.npy", "a.feather", "a.mat", "keras.npz"]
)
def test_one_table_in_every_container(name):
    table, wanted = read_table(CASES / name), np.load(CASES / "a.npy")
    np.testing.assert_array_equal(np.c_[table.X, table.y.factorize()[0]], wanted)


@pytest.mark.parametrize(
    ("name", "options", "mst"),
    [
        ("named_index.parquet", {}, 0.508),
        ("class_first.arff", {}, 0.25),
        ("multilabel.arff", {"target": "tag_angry", "drop": "tag_calm"}, 0.45),
    ],
)
def test_known_values(name, options, mst):
    table = read_table(CASES / name, **options)
    assert gcx.mst(table.X, table.y) == pytest.approx(mst, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("multilabel.arff", "could be 'tag_calm', 'tag_angry'.*drop="),
        ("first_class_pixels.csv", "could be 'x0', 'x6'"),
        ("late_decimal_comma.csv", "line 322: '3,250' .*decimal="),
        ("mixed_enc.csv", "mixes the encodings UTF-8 and Windows-1252"),
    ],
)
def test_two_plausible_readings_get_a_question(name, message):
    with pytest.raises(InputError, match=message):
        read_table(CASES / name)


ROW = np.arange(400)
SIZES = np.random.default_rng(1).normal(5, 1.2, 400)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (csv(v=SIZES, sex=ROW % 7 % 2, species=[f"s{k}" for k in ROW % 30]), "could be 'sex', 'species'"),
        (csv(v=SIZES, sex=ROW % 7 % 2, species=ROW % 30), "could be 'sex', 'species'"),
        (csv(v=SIZES, sex=ROW % 7 % 2, species=np.where(ROW < 25, ROW + 9, ROW % 5)), "could be 'sex', 'species'"),
        (csv(v=SIZES, target=ROW % 2, **{"class": ROW % 3}), "could be 'class', 'target'"),
        (arff("p,.5,1\nq,.7,2\n", species="{p,q}", v="real", legs="integer"), "could be 'species', 'legs'"),
        (csv(e=X.tolist(), v=X[:, 0], label=Y), "line 2: column 'e' .* a list of numbers written as text"),
        ('{"y": 1, "e": [' + "0, " * 2000 + "0]}\n" + '{"y": 0}\n' * 2000, "column 'e' holds lists"),
        (
            npy(np.empty((0, 3), "U1")).replace(b"U1", b"U0").replace(b"(0, 3), }       ", b"(99999999, 3), }"),
            "no size",
        ),
        (f"{HEAD}\n<LOD,<LOQ,Bonn,new\n{BODY}", "'<LOD' in line 2"),
        (csv(v=SIZES, age=ROW % 50), "could be 'age', but that has 50 values"),
        (csv(v=SIZES, y=ROW % 70 / 10), "could be 'y', but that has 70 values and looks continuous"),
        (arff(csv(False, v=SIZES, w=ROW % 70 / 10), v="real", w="real"), "could be 'w', but"),
        (arff("1,0,.5\n0,1,.7\n", "'r: -C 2'", p="{0,1}", q="{0,1}", v="real"), "could be 'p', 'q'"),
        ("a\tclass\n661\tp\n1.234\tq\n", "line 3: '1.234' .*decimal="),
        (csv(p=np.array(["1.5 %", ".5 $"])[Y], label=Y), "line 2: column 'p' .* unit"),
        (f"{HEAD}\n<0.1,<0.1,Köln,ill\n{BODY}", "'<0.1' in line 2"),
        (f"{HEAD}\n<0.1,< 5,,\n{BODY}", "'<0.1' in line 2"),
        (f"{HEAD}\nBDL,BDL,Köln,ill\n{BODY}", "'BDL' in line 2"),
        (f"<0.1,<0.1,Köln,ill\n{BODY}", "'<0.1' in line 1"),
        (CLEAN.encode() + BODY.encode("cp1252"), "column 'town' .* mixes the encodings"),
        (ARFF + "1,2,Köln,ill,{5}\n", "line 8 has a row weight"),
        ('{"a": 1, "class": 0}\n{"a": 2, "cla', "line 2 is not one whole JSON object"),
        ('{"a": 1, "class": "ill"}\n{"a": 2, "class": "Ill"}', "holds both 'ill' .* 'Ill'"),
        ('{"a": [1, 2], "class": 0}\n{"a": [3], "class": 1}', "column 'a' holds lists"),
        ("".join(f'{{"k{k}": 1}}\n' for k in range(2000)), "share few of their 2,000 keys"),
        (npz(X=X, p=Y, q=1 - Y), "could be 'p', 'q'"),
        (npy(X), "labels="),
        (pickle.dumps(X), "a Python pickle"),
        (b"\x89HDF\r\n\x1a\n\0\0", "an HDF5 file"),
        (b"MATLAB 7.3 MAT-file\0", "-v7"),
        (bytes(range(256)), "a binary format that is not read"),
        (zipped({"a.csv": CLEAN, "b.csv": CLEAN}), "a zip archive of 'a.csv', 'b.csv'"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_other_questions_and_refusals(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_coordinate_named_y_is_not_the_target(read):
    assert read(csv(x=X[:, 0], y=X[:, 1], kind=np.array(["p", "q"])[Y])).target == "kind"
    assert read(csv(x=X[:, 0], y=Y)).target == "y"


def test_two_names_for_the_same_classes_are_no_question(read):
    assert read(csv(v=X[:, 0], target=Y, label=np.array(["q", "p"])[Y])).target == "label"


def test_a_word_named_class_is_not_the_target(read):
    assert read(arff("0,p\n1,q\n", **{"class": "numeric", "topic": "{p,q}"})).target == "topic"
    assert read(arff("0,p\n1,q\n", **{"class": "{0,1}", "topic_class": "{p,q}"})).target == "topic_class"


def test_evidence_of_the_decimal_mark_counts_wherever_it_stands(read):
    top = "a;class\n" + "7;p\n8;q\n" * 200 + "3,250;p\n"
    assert read(top + "0,5;q\n").X["a"].tolist()[-2:] == [3.25, 0.5]
    assert read(top + "0.5;q\n").X["a"].tolist()[-2:] == [3250, 0.5]
    assert read("a\tclass\n6.610\tp\n1.234\tq\n").X["a"].tolist() == [6.61, 1.234]


@pytest.mark.parametrize("form", ["csv", "xlsx", "parquet", "jsonl"])
@pytest.mark.parametrize("pair", [("3.1", "3.10"), ("1", "01"), (617700169958293503, 617700169958293504)])
def test_codes_and_labels_stay_distinct_however_late_they_differ(read, form, pair):
    codes = [pair[0]] * 350 + [pair[1]] * 50
    frame = pd.DataFrame({"v": SIZES, "code": codes, "class": ROW % 2})
    content = {
        "csv": lambda: frame.to_csv(index=False),
        "xlsx": lambda: xlsx(a=[list(frame), *([v, str(code), label] for v, code, label in frame.to_numpy(object))]),
        "parquet": frame.to_parquet,
        "jsonl": lambda: frame.to_json(orient="records", lines=True),
    }[form]()
    assert read(content, categorical="code").X["code"].tolist() == codes
    assert read(content, target="code", keep="code" if pair[0] == "3.1" else ()).y.tolist() == codes


@pytest.mark.parametrize("seed", range(5))
def test_a_table_gives_the_same_data_as_a_frame_and_in_each_format(read, seed):
    rng = np.random.default_rng(seed)
    y = pd.Series(rng.choice(["p", "q", "r"], 40), name="class")
    frame = pd.DataFrame(
        {
            "id": rng.permutation(40) + 7,
            "v": np.where(rng.random(40) < 0.1, np.nan, rng.normal(size=40).round(4)),
            "n": rng.integers(0, 5, 40),
            "flag": rng.random(40) < 0.5,
            "town": rng.choice(["Köln", "New York", None], 40),
            "class_name": y + " spelled out",
        }
    )
    wanted, whole = check_dataset(frame, y), frame.assign(**{"class": y})
    assert wanted.feature_names == ("v", "n", "flag", "town")
    for content in [
        whole.to_csv(index=False),
        whole.to_json(orient="records", lines=True),
        whole.to_parquet(),
        written(whole.to_feather),
        written(lambda file: whole.to_excel(file, index=False, engine="openpyxl")),
    ]:
        table = read(content)
        found = check_dataset(table.X, table.y)
        for part in "feature_names", "classes", "values", "labels", "levels":
            np.testing.assert_array_equal(getattr(found, part), getattr(wanted, part))


def test_a_table_of_floats_alone_may_have_categories(read):
    table = read(pd.DataFrame({"v": X[:, 0], "code": ROW[:40] % 3 / 2, "y": Y * 1.0}).to_parquet(), categorical="code")
    assert (table.X["code"].cat.categories.tolist(), table.y.tolist()) == ([0, 0.5, 1], Y.tolist())


def test_a_stored_index_is_no_feature_but_may_be_the_target(read):
    content = pd.DataFrame(X, columns=list("abc")).assign(kind=Y, n=ROW[:40] * 7 % 11).set_index(["kind", "n"])
    table = read(content.to_parquet(), target="kind")
    assert (list(table.X), table.y.tolist(), table.left_out) == (list("abc"), Y.tolist(), {"n": "the index"})


def test_a_column_of_lists_goes_by_its_name(read):
    content = pd.DataFrame({"e": list(X), "f": [None, *X[1:, :2]], "label": Y}).to_parquet()
    np.testing.assert_array_equal(read(content).X, np.c_[X, np.r_[[[np.nan] * 2], X[1:, :2]]])
    assert list(read(content, drop="e").X) == ["f[0]", "f[1]"]


def test_folders_of_parquet_files(tmp_path):
    frame = pd.DataFrame(ROWS, columns=NAMES)
    frame.to_parquet(tmp_path, partition_cols=["class"])
    (tmp_path / "_SUCCESS").touch()
    assert sorted(cells(read_table(tmp_path))) == ROWS
    frame[["mass"]].to_parquet(tmp_path / "class=ill" / "other.parquet")
    with pytest.raises(InputError, match="has other columns"):
        read_table(tmp_path)


def test_parts_come_in_the_order_of_their_numbers_and_may_differ_in_type(tmp_path):
    for k in range(12):
        pd.DataFrame({"v": [k + 0.5 if k else 0], "class": [k % 2]}).to_parquet(tmp_path / f"part.{k}.parquet")
    (tmp_path / "README.md").write_text("About the data")
    assert read_table(tmp_path).X["v"].tolist() == [0, *(k + 0.5 for k in range(1, 12))]


@pytest.mark.parametrize(
    "content",
    [
        npz(x_train=X.reshape(40, 3, 1), y_train=Y[:, None], x_test=X + 1, y_test=1 - Y),
        npz(embeddings=X, labels=Y, ids=ROW[:40]),
        mat(fea=X, gnd=Y[:, None] * 1.0, about="made up"),
        mat(X=scipy.sparse.csc_matrix(X), Y=np.array(["0", "1"], dtype=object)[Y]),
    ],
    ids=["keras", "ids", "dense mat", "sparse mat"],
)
def test_named_arrays(read, content):
    table = read(content)
    np.testing.assert_array_equal(np.c_[table.X, table.y.astype(int)], np.c_[X, Y])


WORDS = np.array(["Iris setosa", "very tall iris"])[Y]


@pytest.mark.parametrize(
    ("labels", "wanted"),
    [
        (npy(Y), Y),
        (npz(y=WORDS), WORDS),
        (mat(y=Y), Y),
        (csv(False, y=Y), Y),
        (csv(False, y=WORDS), WORDS),
        (csv(kind=WORDS), WORDS),
        (csv(id=ROW[:40], kind=Y), Y),
    ],
    ids=range(7),
)
@pytest.mark.parametrize(
    "features",
    [
        npy(X),
        written(lambda file: scipy.sparse.save_npz(file, scipy.sparse.csr_matrix(X))),
        csv(id=ROW[:40], a=X[:, 0], b=X[:, 1], c=X[:, 2]),
    ],
    ids=["npy", "sparse", "csv"],
)
def test_a_file_of_labels(read, tmp_path, features, labels, wanted):
    (tmp_path / "y").write_bytes(labels.encode() if isinstance(labels, str) else labels)
    table = read(features, labels=tmp_path / "y")
    assert (table.X.to_numpy().tolist(), table.y.tolist()) == (X.tolist(), wanted.tolist())


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (csv(False, y=ROW[:41] % 2), "41 labels for 40 rows"),
        (csv(kind=WORDS[1:]), "39 labels under the header 'kind'"),
        (csv(id=ROW[39::-1], kind=Y), "column 'id' differs"),
    ],
    ids=["more", "fewer", "order"],
)
def test_labels_that_do_not_match_the_rows(read, tmp_path, labels, message):
    (tmp_path / "y").write_text(labels)
    with pytest.raises(InputError, match=f"{re.escape(str(tmp_path / 'y'))}: .*{message}"):
        read(csv(id=ROW[:40], a=X[:, 0]), labels=tmp_path / "y")


def test_arff_declarations(read):
    body = ".5,1,0\n.7,0,1\n"
    attributes = {"v": "real", "p": "{0 1}", "q": "{0 1}"}
    table = read(arff(body, "'r: -C -2'", **attributes), target="p")
    assert (list(table.X), table.left_out) == (["v"], {"q": "another output"})
    table = read(arff(body, extra="@inputs v, old\n@outputs Q\n", **attributes))
    assert (list(table.X), table.target, "'old'" in table.describe()) == (["v", "p"], "q", True)
    assert read(arff(body, v="real", p="{0,1}", q="{ 1,0,2 } % see {notes}")).y.tolist() == ["0", "1"]
    table = read(arff("NA,'it\\'s'\n?,'?'\n'a, b',?\n", v="{NA,'a, b'}", w="{'it\\'s','?'}"))
    data = check_dataset(table.X, table.y)
    assert (data.classes, table.X["v"].isna().tolist()) == (('"?"', "it's"), [False, True, False])


def test_a_mat_file_that_crashes_scipy_is_refused(read):
    content = bytearray(mat(X=X, y=Y))
    content[176:178] = b"\xf0\x7f"  # the type of the first matrix's numbers
    with pytest.raises(InputError, match="damaged"):
        read(bytes(content))


def test_merged_titles_and_headers(read):
    rows = [["Trial"], ["Body", None, "town", "class"], ["mass", "depth"], *ROWS]
    book = openpyxl.load_workbook(io.BytesIO(xlsx(a=rows)))
    for span in "A1:D1", "A2:B2", "C2:C3", "D2:D3":
        book.active.merge_cells(span)
    table = read(written(book.save))
    assert ([*table.X, table.target], cells(table)) == (NAMES, ROWS)


def test_a_last_row_that_only_resembles_a_summary_is_data(read):
    assert cells(read(CLEAN + "5.5,1.5,SD,ill\n"))[-1] == [5.5, 1.5, "SD", "ill"]
    assert len(read(CLEAN.replace("None", "average")).X) == len(ROWS)


def grouped(between, last):
    """Two classes of 20 rows, with rows of these names between them and at the end."""
    kinds = ["p"] * 20 + between + ["q"] * 20 + last
    return csv(v=SIZES[: len(kinds)], w=SIZES[-len(kinds) :], kind=kinds)


@pytest.mark.parametrize(
    ("between", "last"),
    [
        (["p Total"], ["q Total", "Grand Total"]),
        (["Subtotal"], ["Subtotal", "Total"]),
        (["Mean", "SD"], ["Mean", "SD"]),
        ([], ["Mean of p", "Mean of q"]),
        ([], ["count", "mean", "std", "min", "25%", "50%", "75%", "max"]),
        ([], ["Min", "Q1", "Median", "Q3", "Max"]),
    ],
)
def test_summaries_of_the_table_and_of_its_groups(read, between, last):
    assert read(grouped(between, last)).y.tolist() == ["p"] * 20 + ["q"] * 20


@pytest.mark.parametrize("last", [["average"] * 2, ["average"] * 9, ["total loss"], ["total q"], ["Q3"]])
def test_classes_that_are_named_like_summaries(read, last):
    assert read(grouped([], last)).y.tolist()[40:] == last


def test_rows_that_are_commented_out(read):
    text = csv(kind=np.array(["p", "q"])[Y], v=X[:, 0])
    assert read(text + "#p,1.5\n# checked, 2\n").X["v"].tolist() == X[:, 0].tolist()
    assert read(text + "#fff,1.5\n").y.tolist()[-1] == "#fff"


def test_a_column_with_a_decimal_mark_of_its_own_reads_as_in_a_frame(read):
    frame = pd.DataFrame({"v": X[:, 0], "w": X[:, 1], "c": [f"{k},5" for k in range(40)]})
    table = read(frame.assign(label=Y).to_csv(index=False))
    assert table.X["c"].tolist() == check_dataset(frame, Y).values[:, 2].tolist() == (ROW[:40] + 0.5).tolist()


def test_codes_named_as_categorical_stay_even_if_they_match_the_classes(read):
    frame = pd.DataFrame({"v": X[:, 0], "code": np.array(["3.1", "3.10"])[Y]})
    table = read(frame.assign(label=Y).to_csv(index=False), categorical="code")
    assert gcx.mst(table.X, table.y) == gcx.mst(frame, Y, categorical="code") == 1 / 40


def test_counters_in_step_may_start_anywhere(read):
    assert list(read(csv(v=X[:, 0], i=ROW[100:140], j=ROW[7:47], label=Y)).X) == ["v"]
    assert list(read(csv(v=X[:, 0], year=1980 + ROW[:40], label=Y)).X) == ["v", "year"]
