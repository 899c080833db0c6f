"""A second file is read by the first one's schema."""

import numpy as np
import pandas as pd
import pytest
from test_conventions import NAMES, hugging_face

import gpucomplexity as gcx
from gpucomplexity.cli import main
from gpucomplexity.data.validation import check_dataset
from gpucomplexity.io.raw_table import ReadOptions
from gpucomplexity.io.read import read_like

pytestmark = pytest.mark.filterwarnings("ignore::gpucomplexity.errors.DataWarning")

RNG = np.random.default_rng(0)
TRAIN = pd.DataFrame(
    {
        "id": np.arange(40),
        "body mass": RNG.normal(40, 5, 40).round(1),
        "sex": RNG.choice(["male", "female"], 40),
        "code": ["250.10", "250.1", "V57", "E9", "V1"] * 8,
        "smokes": RNG.random(40) < 0.5,
        "label": np.arange(40) % 3 == 0,
    }
)
ROWS = [0, 1, 5, 6]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def second(path="test", first="train", **options):
    table = gcx.read_table(first, **options)
    return table, read_like(path, table, ReadOptions())


def write(frame, form, path="test"):
    if form == "json":
        frame.to_json(path, orient="records", lines=True)
    elif form == "stata":
        frame.rename(columns=lambda name: name.replace(" ", "_")).to_stata(path, write_index=False)
    elif form == "excel":
        with open(path, "wb") as file:
            frame.to_excel(file, index=False)
    else:
        getattr(frame, f"to_{form}")(path, index=False)


CHANGES = {
    "none": lambda test: test,
    "categories in capitals": lambda test: test.assign(sex=test.sex.str.upper()),
    "a header in capitals": lambda test: test.rename(columns=str.upper),
    "Label": lambda test: test.rename(columns={"label": "Label"}),
    "another name of a target": lambda test: test.rename(columns={"label": "target"}),
    "another order": lambda test: test.iloc[:, ::-1],
    "float32": lambda test: test.astype({"body mass": "float32"}),
    "booleans as text": lambda test: test.assign(label=test.label.map({True: "TRUE", False: "false"})),
    "booleans as numbers": lambda test: test.astype({"label": int, "smokes": int}),
}


@pytest.mark.parametrize(
    ("first_form", "form"),
    [("csv", "csv"), ("csv", "parquet"), ("parquet", "csv"), ("csv", "json"), ("json", "excel"), ("csv", "stata")],
)
@pytest.mark.parametrize("change", CHANGES)
def test_rows_of_the_first_file_are_recognised(first_form, form, change):
    write(TRAIN, first_form, "train")
    write(CHANGES[change](TRAIN.iloc[ROWS]), form)
    train, test = second()
    data = check_dataset(train.X, train.y)
    np.testing.assert_allclose(data.cleaning.transform(test.X).values, data.values[ROWS], rtol=1e-7)
    assert test.y.tolist() == train.y[ROWS].tolist()
    assert test.left_out == {"id": "named as an identifier"}


@pytest.mark.parametrize("form", ["csv", "parquet", "json", "excel"])
@pytest.mark.parametrize("task", ["classification", "regression", "multilabel"])
@pytest.mark.parametrize("cell", [None, "?"])
def test_an_empty_target_is_none(form, task, cell):
    write(TRAIN.astype({"label": int}), "csv", "train")
    write(TRAIN[:5].assign(label=cell), form)
    _, test = second(task=task, target="label")
    assert (test.y, test.X.shape) == (None, (5, 4))


def test_a_few_rows_of_many_classes_are_no_continuous_target():
    write(pd.concat([TRAIN.assign(label=range(40))] * 5), "csv", "train")
    write(TRAIN.assign(label=range(40)), "csv")
    assert second()[1].y.tolist() == list(range(40))


def test_NA_is_the_class_that_the_first_file_declares():
    regions = TRAIN.assign(label=pd.Categorical(["EU", "NA"] * 20), sex=pd.Categorical(["NA", "m", "f", "f"] * 10))
    write(regions, "parquet", "train")
    write(regions[:3], "csv")
    _, test = second()
    assert (test.y.tolist(), test.X["sex"].tolist()) == (["EU", "NA", "EU"], ["NA", "m", "f"])


@pytest.mark.parametrize("form", ["npy", "npz", "csv", "csv with the target"])
def test_a_file_without_a_header_is_matched_by_position(form):
    X, y = RNG.normal(size=(20, 3)), np.arange(20) % 2
    write(pd.DataFrame(X, columns=list("abc")).assign(label=y), "csv", "train")
    with open("test", "wb") as file:
        {
            "npy": lambda: np.save(file, X),
            "npz": lambda: np.savez(file, X=X, y=y),
            "csv": lambda: np.savetxt(file, X, delimiter=","),
            "csv with the target": lambda: np.savetxt(file, np.column_stack([X, y]), delimiter=","),
        }[form]()
    train, test = second()
    pd.testing.assert_frame_equal(test.X, train.X)
    assert "by position" in test.describe()
    assert test.y is None if form in ("npy", "csv") else test.y.tolist() == y.tolist()


def test_other_names_are_not_matched_by_position():
    write(TRAIN, "csv", "train")
    write(TRAIN.rename(columns={"sex": "gender"}), "csv")
    with pytest.raises(gcx.InputError, match="it lacks 'sex'"):
        second()


def test_a_folder_of_splits_gives_its_test_parts(tmp_path):
    features = {"labels": {"feature": NAMES, "_type": "List"}}
    hugging_face(tmp_path / "d/train-0.parquet", features, labels=[[0, 2], [], [1]])
    hugging_face(tmp_path / "d/test-0.parquet", features, labels=[[2], [2]])
    _, test = second("d", "d", task="multilabel")
    assert test.y.to_dict("list") == {"neg": [0, 0], "neu": [0, 0], "pos": [1, 1]}


@pytest.mark.parametrize("named_first", [True, False])
def test_class_numbers_follow_the_first_file(tmp_path, named_first):
    hugging_face(tmp_path / "named", {"label": NAMES}, label=[2, 0, 1, 1])
    hugging_face(tmp_path / "plain", {}, label=[2, 0, 1, 1])
    train, test = second("plain", "named") if named_first else second("named", "plain")
    assert test.y.tolist() == train.y.tolist()


def test_text_among_numbers_is_refused_with_its_line():
    write(TRAIN, "csv", "train")
    write(TRAIN.assign(**{"body mass": ["#DIV/0!", *TRAIN["body mass"][1:]]}), "csv")
    with pytest.raises(gcx.InputError, match=r"'#DIV/0!' in line 2; correct it, or leave it out \(drop=\)$"):
        second()


def said(capsys, line):
    status = main(line.split())
    return status, " ".join(" ".join(capsys.readouterr()).split())


@pytest.mark.parametrize(
    "change",
    [CHANGES["categories in capitals"], CHANGES["a header in capitals"], lambda test: test.assign(label=None)],
    ids=["categories in capitals", "a header in capitals", "an empty target"],
)
def test_diagnose_finds_the_shared_rows(capsys, change):
    table = TRAIN.drop(columns=["id", "code"]).assign(height=RNG.normal(170, 9, 40).round(2))
    write(table[:30], "csv", "train")
    write(change(table[26:]), "csv")
    status, text = said(capsys, "diagnose train --test test")
    assert (status, "4 of its 14" in text, "as asked" in text) == (0, True, False), text


def test_diagnose_takes_hugging_faces_unlabelled_test_rows(capsys, tmp_path):
    hugging_face(tmp_path / "train", {"label": NAMES}, label=[-1] * 4 + [0, 1, 2] * 12)
    hugging_face(tmp_path / "test", {"label": NAMES}, label=[-1] * 10)
    status, text = said(capsys, "diagnose train --test test")
    assert (status, "3 classes" in text, "6 of its 10" in text) == (0, True, True), text


def test_python_reads_keywords_and_the_command_line_flags(capsys):
    write(TRAIN.rename(columns={"label": "drop=1"}), "csv", "train")
    with pytest.raises(gcx.InputError, match=r"\(target=\)") as caught:
        gcx.read_table("train")
    assert "--" not in str(caught.value)
    text = said(capsys, "profile train")[1]
    assert "'drop=1'; give its name or position (--target)" in text
    assert "train: --drop: no column is named 'nope'" in said(capsys, "profile train --drop nope")[1]
