import bz2
import gzip
import io
import lzma
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from gpucomplexity.data.validation import check_dataset
from gpucomplexity.errors import InputError
from gpucomplexity.io import read_table

pytestmark = pytest.mark.filterwarnings("ignore::gpucomplexity.errors.DataWarning")

NAMES = ["mass", "depth", "town", "class"]
ROWS = [[1000.25 + 7 * i, (i - 9) / 4, ["Köln", "Nîmes"][i % 2], ["ill", "well", "None"][i % 3]] for i in range(18)]
CLEAN = "".join(",".join(map(str, row)) + "\n" for row in [NAMES, *ROWS])
HEAD, BODY = CLEAN.split("\n", 1)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
ARFF = "% note\n@RELATION r\n@attribute mass real\n@attribute\t'depth'\tinteger\n"
ARFF += "@attribute town {Köln, 'Nîmes'}\n@attribute class {well,ill,None}\n@data\n"


def cells(table):
    return [[*row, label] for row, label in zip(table.X.to_numpy().tolist(), table.y)]


def xlsx(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        page = book.create_sheet(title)
        for row in rows:
            page.append(row)
    book.save(file)
    return file.getvalue()


def written(write):
    write(file := io.BytesIO())
    return file.getvalue()


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def npz(**arrays):
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "ask", "shape", "target", "n_classes", "n_missing"),
    [
        ("abalone.data", True, (4177, 8), "x8", 28, 0),
        ("winequality-red.csv", False, (1599, 11), "quality", 6, 0),
        ("winequality-white.csv", False, (4898, 11), "quality", 7, 0),
        ("wine.data", False, (178, 13), "x0", 3, 0),
        ("files/diabetes.arff", False, (768, 8), "class", 2, 0),
        ("files/vote.arff", False, (435, 16), "Class", 2, 392),
        ("files/langid.collection.test.vector.ig0.arff", False, (3000, 16840), "language_class", 3, 0),
        ("files/leukemia.arff", False, (72, 7129), "CLASS", 2, 0),
        ("files/hep.dat", False, (155, 19), "class", 2, 167),
        ("files/sonar.csv", False, (208, 60), "x60", 2, 0),
        ("files/breast-cancer-wisconsin.data", False, (699, 9), "x10", 2, 16),
        ("files/glass.data", False, (214, 9), "x10", 6, 0),
        ("files/ecoli.data", False, (336, 7), "x8", 8, 0),
        ("files/letter-recognition.data", True, (20000, 16), "x0", 26, 0),
        ("files/magic04.data", False, (19020, 10), "x10", 2, 0),
        ("files/heart_scale", False, (270, 13), "label", 2, 0),
        ("files/data.csv", False, (569, 30), "diagnosis", 2, 0),
        ("files/penguins.csv", True, (344, 7), "species", 3, 19),
        ("files/Raisin_Dataset.xlsx", False, (900, 7), "Class", 2, 0),
    ],
)
def test_real_files(data_dir, name, ask, shape, target, n_classes, n_missing):
    if ask:
        with pytest.raises(InputError, match=f"could be .*'{target}'.*target="):
            read_table(data_dir / name)
    table = read_table(data_dir / name, target=target if ask else None)
    data = check_dataset(table.X, table.y)
    n_empty = table.X.isna().all(axis=1).sum()  # one member of Congress cast no vote
    assert (table.X.shape, data.values.shape, table.target) == (shape, (shape[0] - n_empty, shape[1]), target)
    assert (len(data.classes), table.X.isna().to_numpy().sum()) == (n_classes, n_missing)


SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   ").replace("\n", " \n  "),
    "bars": CLEAN.replace(",", " | "),
    "decimal commas": GERMAN,
    "decimal commas and spaces": GERMAN.replace(";", " "),
    "thousands points": re.sub(r"\n1", "\n1.", GERMAN),
    "thousands commas": re.sub(r"\n1([\d.]+)", r'\n"1,\1"', CLEAN),
    "quotes after spaces": re.sub(r"[^,\n]+", r' "\g<0>"', CLEAN),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "mac": CLEAN.replace("\n", "\r").replace("ö", "o\u0308", 1),
    "gzip": gzip.compress(CLEAN.encode()),
    "blank lines": CLEAN.replace("\n", "\n\n  \n") + ",,,\n",
    "title": "Trial results\nRows,18,,\n\n" + CLEAN,
    "groups and units": f"Body,,Other,\n{HEAD}\ng,cm,,\n{BODY}",
    "dashes for units": f"{HEAD}\n-,-,,\n{BODY}",
    "sep line": "sep=;\n" + GERMAN,
    "savetxt": "# " + CLEAN + "# the end\n",
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "trailing delimiter in rows": HEAD + "\n" + BODY.replace("\n", ",\n"),
    "row names": HEAD + "\n" + "".join(f"r{i},{line}\n" for i, line in enumerate(BODY.split())),
    "pandas index": pd.DataFrame(ROWS, columns=NAMES).to_csv(),
    "totals": CLEAN + "19075.5,-2.25,,Total\n",
    "minus sign": CLEAN.replace("-", "\u2212"),
    "arff": ARFF + BODY,
    "quoted arff": ARFF + BODY.replace("Köln", " 'Köln'") + "%\n",
    "sparse arff": ARFF
    + "".join(f"{{0 {a}, 1 {b}, 2 {c}, 3 {d}}}\n" for a, b, c, d in ROWS)
    .replace(", 3 well", "")
    .replace(", 1 0.0", ""),
    "keel": ARFF.replace("real", "real[0, 9]").replace("class ", "class").replace("@data", "@output class\n@data")
    + BODY.replace(",", ", "),
    "xlsx": xlsx(cover=[["Trial"]], data=[["Results"], [], *([None, *row] for row in [NAMES, *ROWS])]),
    "parquet": pd.DataFrame(ROWS, columns=NAMES, index=np.arange(18) ** 2).to_parquet(),
    "joined": CLEAN.replace("\n1063", f"\n{HEAD}\n# second site,,,\n1063"),
    "summaries": CLEAN + "1059.75,0,,Mean\n37.4,1.3,,S.D.\n,,,\nSource: our own trial,,,\n",
    "notes beside": CLEAN.replace("\n", ",,,\n").replace("well,,,", "well,,checked by,7", 2),
    "orange": f"{HEAD}\ncontinuous,c,Köln Nîmes,d\n,,,class\n{BODY}".replace(",", "\t"),
    "arff with tabs and comments": ARFF + BODY.replace(",", "\t").replace("\n", " % it's fine, {really}\r"),
    "arff with mixed rows": ARFF + "{0 1000.25, 1 -2.25, 3 ill}, {1}\n" + BODY.split("\n", 1)[1],
    "json lines": pd.DataFrame(ROWS, columns=NAMES).to_json(orient="records", lines=True),
    "json array": pd.DataFrame(ROWS, columns=NAMES).to_json(orient="records", indent=2),
    "fenced json lines": "```json\n" + pd.DataFrame(ROWS, columns=NAMES).to_json(orient="records", lines=True) + "```",
    "orange under a title": f"Trial\n\n{HEAD}\nc,c,d,d\n,,,c\n{BODY}".replace(",", ";"),
    "orange without roles": f"{HEAD}\nc,c,d,d\n,,,\n{BODY}",
    "headings": CLEAN.replace("\n1063", "\n,,,Second site\n1063"),
    "feather": written(pd.DataFrame(ROWS, columns=NAMES).to_feather),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "zip": zipped({"data/": "", "data/t.csv": CLEAN, "__MACOSX/data/._t.csv": "\0"}),
    "npz": npz(X=np.array(ROWS)[:, :3], feature_names=NAMES[:3], **{"class": np.array(ROWS)[:, 3]}),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_reads_like_the_clean_one(read, form):
    table = read(SAVED[form])
    assert [*table.X.columns, table.target] == NAMES
    assert cells(table) == ROWS
    assert [dtype.name for dtype in table.X.dtypes] == ["float64", "float64", "category"]


@pytest.mark.parametrize("late", ["", "  \n"])
def test_numbers_round_correctly(read, late):
    rng = np.random.default_rng(0)
    texts = [f"{x:.20e}" for x in rng.normal(size=600) * 10.0 ** rng.integers(-300, 290, 600)]
    table = read("".join(f"{text},{i % 2}\n" for i, text in enumerate(texts)) + late)
    assert table.X["x0"].tolist() == list(map(float, texts))


def test_columns_without_a_header_go_by_position(read):
    for target in 3, -1, "3", "-1", "x3":
        assert cells(read(BODY, target=target)) == ROWS
    assert list(read(BODY, target=2, drop="0").X) == ["x1", "x3"]


@pytest.mark.parametrize(
    ("first", "n_rows"),
    [
        ("0,1,2,3,4,5,6", 20),
        ("400,410,420,430,440,450,kind", 20),
        ("?,?,?,?,?,0.5,1", 21),
        (",,,,,0.5,1", 21),
    ],
)
def test_numbers_in_the_first_row(read, first, n_rows):
    rows = np.random.default_rng(0).random((20, 6))
    text = first + "\n" + "".join(",".join(map(str, [*row, i % 2])) + "\n" for i, row in enumerate(rows))
    assert len(read(text).X) == n_rows


def test_tables_of_words(read):
    body = "".join(f"{row[2]},{row[3]}\n" for row in ROWS)
    assert cells(read(body, target=1)) == cells(read("town,state\n" + body, target=1)) == [r[2:] for r in ROWS]


def test_gaps(read):
    table = read("a,b,class\n1.5,x,1\n?,NA,2\n<null>,y,\n-,,1\n2.5,x,2\n")
    assert table.X.isna().to_numpy().T.tolist() == [[0, 1, 1, 1, 0], [0, 1, 0, 1, 0]]
    data = check_dataset(table.X, table.y)
    assert (data.classes, data.values[:, 0].tolist()) == ((1, 2), [1.5, 2.5])


def test_the_target_rules(read):
    assert read("y,LABEL,v\n0,a,.5\n1,b,.7\n").target == "LABEL"
    assert read("a,b\n1,.5\n2,.7\n1,.9\n").target == "a"
    assert read(".5,5,1\n.7,3,2\n.9,5,1\n").target == "x2"
    table = read("a,b,c\n1,.5,1\n2,.7,2\n", need_target=False)
    assert (table.y, table.target, list(table.X)) == (None, None, ["a", "b", "c"])


def test_kept_columns_stay_kept(read):
    text = "id,n,v,class\n" + "".join(f"{i * 3},{i},{i / 7},{i % 2}\n" for i in range(30))
    assert read(text).describe() == (
        "t: 30 rows, 1 feature; target 'class' with 2 classes (0: 15, 1: 15).\n"
        "Left out 'id' (named as an identifier), 'n' (a row counter)."
    )
    table = read(text, keep=["id"], drop=["v"])
    assert table.left_out == {"n": "a row counter", "v": "as asked"}
    assert check_dataset(table.X, table.y).feature_names == ("id",)


def test_libsvm(read):
    table = read("# note\n+1 1:0.5 3:2\n-1 2:1e-3 # why\n+1\n")
    assert (list(table.X), cells(table)) == (
        ["x1", "x2", "x3"],
        [[0.5, 0, 2, 1], [0, 0.001, 0, -1], [0, 0, 0, 1]],
    )
    assert list(read("1 0:1 1:2\n2 1:3\n").X) == ["x0", "x1"]


def test_options_settle_ambiguous_files(read):
    text = "a\tclass\n1,234\tp\n2,500\tq\n"
    assert read(text, decimal=",").X["a"].tolist() == [1.234, 2.5]
    assert read(text, decimal=".").X["a"].tolist() == [1234, 2500]
    assert cells(read(CLEAN.replace(",", ":"), delimiter=":")) == ROWS
    assert cells(read(CLEAN.encode("utf-16-le"), encoding="utf-16-le")) == ROWS
    assert list(read("7,3,5\n.1,.2,1\n.3,.4,2\n", header=True, target="5").X) == ["7", "3"]
    assert cells(read(xlsx(a=[NAMES, *ROWS[:9]], b=[NAMES, *ROWS]), sheet="1")) == ROWS
    assert read(CLEAN.replace("1007.25", "lost"), keep="mass").X["mass"].dtype == "category"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (HEAD, "no data rows"),
        (CLEAN + "1.5,2.5\n", "line 20 has 2 fields where the table has 4"),
        ("1.5,2.5\n" + BODY, "line 1 has 2 fields"),
        ("1.5,2.5,Köln,ill,7\n" + BODY, "line 1 has 5 fields"),
        (HEAD + "\n" + BODY * 30 + "\n1,5,2.5,Köln,ill\n", "line 543 has 5 fields"),
        (HEAD + "\n" + BODY * 30 + "\n1.5,2.5x,Köln,ill\n", "'2.5x' in line 543"),
        (HEAD + "\n" + BODY * 30 + '1.5,2.5,Köln,"ill\n' + BODY, "line 542: a quote is left open"),
        ("v,class\n" + "0.5,1\n1.5,2\n" * 9 + "2.5,none\n", "'none' in line 20"),
        ("mass,depth,class\n" + BODY, "header in line 1 has 3 names but the rows have 4"),
        (BODY.replace("1000.25", "lost"), "line 1 could be column names or data"),
        (GERMAN.replace("1007,25", "1007.25"), "line 3: column 'mass' holds '1007.25'"),
        ("a;class\n1,234;p\n2,500;q\n", "line 2: '1,234' .*decimal="),
        (CLEAN.replace("\n1", "\n$1", 1).replace("\n1", "\n£1"), "line 2: column 'mass' .* unit"),
        (CLEAN.replace("well", "Well", 1), r"'Well' \(line 3\) and 'well'"),
        ("a,b,c\n1,.5,1\n2,.7,2\n", "could be 'a', 'c'"),
        ("a,y\n1,.5\n2,.7\n1,.9\n", "'y' looks continuous"),
        (CLEAN.encode("utf-16-le"), "encoding=.utf-16-le"),
        (gzip.compress(CLEAN.encode())[:-20], "cut short"),
        (ARFF + "1,2,Bonn,ill\n", "line 8: 'Bonn' is not among"),
        (ARFF + "1,x,Köln,ill\n", "line 8: 'x' is not a number"),
        (ARFF + "1,2,Köln\n", "line 8 has 3 values"),
        (ARFF + "{0 1}\n%\n{9 1}\n", "line 10 is no sparse row of the 4"),
        (ARFF.replace("real", "relational"), "line 3"),
        ("1 1:2\n2 1:3\n1 2:1 1:1\n2 1:1\n", "line 3"),
        ("1 2000000000:1\n2 1:1\n", "limits"),
        (xlsx(a=[NAMES, *ROWS], b=[NAMES, *ROWS]), "sheet="),
        (xlsx(a=[NAMES, *ROWS, ["#DIV/0!", 1, "Köln", "ill"]]), "'#DIV/0!' in row 20"),
        (npz(X=np.eye(2), y=np.array([1, None])), "can run code"),
        (npz(X=np.eye(2), y=np.arange(3)), "'y' has shape"),
        (npz(a=np.eye(2), b=np.eye(2)), "one matrix"),
        (SAVED["parquet"][:-9], "Parquet"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) and value.isascii() else "",
)
def test_refusals_name_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_unreadable_paths_and_the_size_limit(read, tmp_path, set_memory):
    for path in tmp_path, tmp_path / "absent":
        with pytest.raises(InputError, match="cannot be opened"):
            read_table(path)
    set_memory(1600)
    for content in CLEAN, SAVED["gzip"]:
        with pytest.raises(InputError, match=r"limit here is 1\.6 kB"):
            read(content)


def _labelled(labels, form):
    frame = pd.DataFrame({"mass": np.arange(18) / 7, "class": labels * (18 // len(labels))})
    forms = {"csv": frame.to_csv(index=False), "xlsx": xlsx(a=[list(frame), *frame.to_numpy().tolist()])}
    return forms.get(form) or frame.to_parquet()


@pytest.mark.parametrize("form", ["csv", "xlsx"])
def test_labels_that_may_be_one_number_get_a_question(read, form):
    labels = ["1.1", "1.10", "1.2"]
    with pytest.raises(InputError, match=rf"both '{labels[1]}' \(.*\) and '{labels[0]}'.*keep="):
        read(_labelled(labels, form))
    assert read(_labelled(labels, form), keep="class").y.tolist() == labels * 6


def test_numeric_labels_stay_numbers(read):
    assert read(_labelled(["1", "1.0", "-1"], "csv")).y.tolist() == [1, 1, -1] * 6
    y = read(_labelled(["0.5", "1.50", "?"], "csv") + "\n,\n").y
    np.testing.assert_array_equal(y, [0.5, 1.5, np.nan] * 6)


def _with_formulas(rows, saved="<v></v>", kind=""):
    """A workbook whose formulas have this saved value."""
    source, file = zipfile.ZipFile(io.BytesIO(xlsx(a=rows))), io.BytesIO()
    with zipfile.ZipFile(file, "w") as copy:
        for name in source.namelist():
            xml = re.sub(r"><f>(.*?)</f><v ?(/>|></v>)", rf"{kind}><f>\1</f>{saved}", source.read(name).decode())
            copy.writestr(name, xml)
    return file.getvalue()


@pytest.mark.parametrize("saved", ["<v></v>", "<v>0</v>"])
@pytest.mark.parametrize("first", [0, 17])
def test_a_formula_that_was_never_calculated_is_refused(read, saved, first):
    rows = [[row[0], "=A2*2" if i >= first else row[1], *row[2:]] for i, row in enumerate(ROWS)]
    content = _with_formulas([NAMES, *rows], saved)
    with pytest.raises(InputError, match=f"row {first + 2}: column 'depth' holds a formula that was never calc"):
        read(content)
    assert list(read(content, drop="depth").X) == ["mass", "town"]


def test_calculated_formulas_and_totals_are_no_obstacle(read):
    rows = [NAMES, *ROWS, [5.5, "=A2", "Köln", "ill"]]
    assert read(_with_formulas(rows, "<v>2.5</v>")).X["depth"].iloc[-1] == 2.5
    assert np.isnan(read(_with_formulas(rows, kind=' t="str"')).X["depth"].iloc[-1])
    assert cells(read(xlsx(a=[NAMES, *ROWS, ["=SUM(A2:A19)", "=SUM(B2:B19)", "Total"]]))) == ROWS


def test_a_column_that_gives_the_target_away_is_named(read):
    frame = pd.DataFrame(ROWS, columns=NAMES)
    assert "read off" not in read(CLEAN).describe()
    assert "read off 'code'" in read(frame.assign(code=np.arange(18) % 3).to_csv(index=False)).describe()
