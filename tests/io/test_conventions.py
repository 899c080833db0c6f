"""What other programs and trades write: Hugging Face's layout, money, diagnoses, Stata and SAS."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gpucomplexity as gcx
from gpucomplexity.data.validation import check_dataset

pytestmark = pytest.mark.filterwarnings("ignore::gpucomplexity.errors.DataWarning")

NAMES = {"names": ["neg", "neu", "pos"], "_type": "ClassLabel"}


def hugging_face(path, features, **columns):
    rows = len(next(iter(columns.values())))
    table = pa.table({"emb": np.random.default_rng(0).normal(size=(rows, 2)).tolist(), **columns})
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})}), path)
    return path


@pytest.mark.parametrize("name", ["label", "mood"])
def test_a_class_label_has_names_and_minus_one_is_none(tmp_path, name):
    table = gcx.read_table(hugging_face(tmp_path / "t", {name: NAMES}, **{name: [2, -1, 0, 1]}, stars=[1, 2, 1, 2]))
    assert (table.target, table.y.fillna("none").tolist()) == (name, ["pos", "none", "neg", "neu"])


@pytest.mark.parametrize(
    ("names", "classes"), [(["crane", "crane"], ("crane", "crane.1")), (["EU", "NA"], ("EU", "NA")), ("01", (0, 1))]
)
def test_no_class_is_lost_to_its_name(tmp_path, names, classes):
    table = gcx.read_table(hugging_face(tmp_path / "t", {"label": NAMES | {"names": list(names)}}, label=[0, 1]))
    assert check_dataset(table.X, table.y).classes == classes


def test_a_class_number_without_a_name_is_refused(tmp_path):
    with pytest.raises(gcx.InputError, match="'label' holds 3, but its ClassLabel has 3 names"):
        gcx.read_table(hugging_face(tmp_path / "t", {"label": NAMES}, label=[0, 3]))


@pytest.mark.parametrize("pattern", ["{}-0000{}-of-00002.parquet", "data/{}-0000{}.parquet", "{}/000{}.parquet"])
def test_a_folder_of_splits_gives_its_training_parts(tmp_path, pattern):
    for split, part, labels in ("train", 0, [0, 1]), ("train", 1, [2]), ("test", 0, [-1]), ("validation", 0, [0]):
        hugging_face(tmp_path / pattern.format(split, part), {"label": NAMES}, label=labels)
    table = gcx.read_table(tmp_path)
    assert table.y.tolist() == ["neg", "neu", "pos"]
    assert "Read the 2 parts of the split 'train', and not" in table.describe()


def test_a_folder_of_other_splits_is_refused_and_one_split_is_read(tmp_path):
    hugging_face(tmp_path / "test-0.parquet", {}, label=[0, 1])
    assert gcx.read_table(tmp_path).notes == ()
    hugging_face(tmp_path / "validation-0.parquet", {}, label=[0, 1])
    with pytest.raises(gcx.InputError, match="several splits"):
        gcx.read_table(tmp_path)


@pytest.mark.parametrize(
    "feature", [{"feature": NAMES, "_type": "Sequence"}, {"feature": NAMES, "_type": "List"}, [NAMES]]
)
def test_several_labels_as_a_list_for_each_row(tmp_path, feature):
    path = hugging_face(tmp_path / "t", {"labels": feature}, labels=[[0, 2], [], [1]])
    y = gcx.read_table(path, task="multilabel").y
    assert y.to_dict("list") == {"neg": [1, 0, 0], "neu": [0, 0, 1], "pos": [1, 0, 0]}
    with pytest.raises(gcx.InputError, match="task='multilabel'"):
        gcx.read_table(path)


@pytest.mark.parametrize(
    ("lists", "expected"),
    [
        ([["b"], ["a", "b"], []], {"a": [0, 1, 0], "b": [1, 1, 0]}),
        ([[3, 1], [1, 2], [2, 3]], {1: [1, 1, 0], 2: [0, 1, 1], 3: [1, 0, 1]}),
        ([[0, 1], [1, 1], [0, 0]], {"genres[0]": [0, 1, 0], "genres[1]": [1, 1, 0]}),
    ],
)
def test_lists_of_labels_in_json_lines(read, lists, expected):
    text = "\n".join(json.dumps({"size": at + 0.5, "genres": row}) for at, row in enumerate(lists))
    table = read(text, task="multilabel", target="genres")
    assert (table.feature_names, table.y.to_dict("list")) == (("size",), expected)


@pytest.mark.parametrize("delimiter", [",", ";", None], ids=["commas", "semicolons", "frame"])
@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["$1,200.50", "-$3", "($4.25)", "0"], [1200.5, -3, -4.25, 0]),
        (["1.200,50\xa0€", "-3 €", "4,25 €", "7€"], [1200.5, -3, 4.25, 7]),
        (["R$ 5", "R$ -6", "R$ 7", "R$ 8"], [5, -6, 7, 8]),
        (["1.1%", "50 %", "-2%", "0"], [0.011, 0.5, -0.02, 0]),
        (["12,5%", "50%", "100%", "0%"], [0.125, 0.5, 1, 0]),
    ],
)
def test_money_and_percentages_are_numbers(read, cells, numbers, delimiter):
    frame = pd.DataFrame({"amount": cells, "label": list("aabb")})
    X = frame[["amount"]] if delimiter is None else read(frame.to_csv(sep=delimiter, index=False)).X
    data = check_dataset(X, frame["label"])
    assert data.values.ravel().tolist() == numbers
    assert data.cleaning.transform(pd.DataFrame({"amount": ["$9"]})).values.tolist() == [[9]]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["$1", "£2", "€3", "$4"], "differ in their unit"),
        (["10%", "0.2", "30%", "40%"], "differ in their unit"),
        (["1.234 €", "661 €", "5 €", "6 €"], "decimal='.' or decimal=','"),
    ],
)
def test_ambiguous_amounts_are_refused(read, cells, cause):
    with pytest.raises(gcx.InputError, match=cause):
        read(pd.DataFrame({"amount": cells, "label": list("aabb")}).to_csv(sep=";", index=False))


def test_a_regression_target_of_money(read):
    assert read('size,price\n1.5,"$1,200"\n2.5,$90\n', target="price", task="regression").y.tolist() == [1200, 90]
    assert check_dataset([1, 2], ["$1,200", "$90"], task="regression").outcomes.values.tolist() == [[90], [1200]]


def test_diagnoses_among_numbers_are_categories(read):
    cells = [*(f"{250 + at % 20}.{at % 2}0" for at in range(200)), "V57", "V58", "E909.1"]
    frame = pd.DataFrame({"diagnosis": cells, "label": np.arange(203) % 3})
    assert read(frame.to_csv(index=False)).X["diagnosis"].tolist() == cells
    assert check_dataset(frame[["diagnosis"]], frame["label"]).levels.tolist() == [23]
    with pytest.raises(gcx.InputError, match="holds numbers, but 'V57'"):
        read(frame[:201].to_csv(index=False))


def test_a_region_called_NA(read):
    regions = ["AS", "EU", "NA"] * 2
    frame = pd.DataFrame({"size": np.arange(6) / 4, "label": pd.Categorical(regions)})
    for table in read(frame.to_parquet()), read(frame.to_csv(index=False), keep="label"):
        assert check_dataset(table.X, table.y).classes == ("AS", "EU", "NA")
    assert "Took 'NA' in the target 'label' for a missing label" in read(frame.to_csv(index=False)).describe()


@pytest.mark.parametrize("version", [114, 118])
def test_a_stata_file(read, version):
    frame = pd.DataFrame({"size": [0.5, np.nan, 2], "age": [30, 99, 41], "label": pd.Categorical(["b", "a", "b"])})
    frame.to_stata(file := io.BytesIO(), write_index=False, version=version, value_labels={"age": {99: "refused"}})
    table = read(file.getvalue())
    pd.testing.assert_frame_equal(table.X, frame[["size", "age"]].astype(float))
    assert table.y.tolist() == ["b", "a", "b"]


def test_a_sas_transport_file(read):
    content = (Path(__file__).parent / "cases/a.xpt").read_bytes()
    with pytest.raises(gcx.InputError, match="cut short"):
        read(content[:-50])
    table = read(content)
    assert (table.X["size"].fillna(-1).tolist(), table.y.tolist()) == ([0, 1.5, -1, -2.25], ["ill", "well"] * 2)


def pytorch_archive():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("embeddings/data.pkl", b"\x80\x02")
        archive.writestr("embeddings/version", b"3\n")
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "call"),
    [
        (pytorch_archive(), "torch.load"),
        (b'\x40\0\0\0\0\0\0\0{"X":{"dtype":"F32"', "safetensors.numpy.load_file"),
        (b"\x89HDF\r\n\x1a\n\0", "h5py.File"),
    ],
    ids=["PyTorch", "safetensors", "HDF5"],
)
def test_a_refusal_gives_the_line_that_saves_an_npy(read, content, call):
    with pytest.raises(gcx.InputError, match=rf"numpy.save\('X.npy', {call}\('.*t'") as caught:
        read(content)
    compile(str(caught.value).partition(" with ")[2], "advice", "eval")
