"""Test rows that differ from the training rows or share their groups, in `diagnose` and in `check`."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

import gpucomplexity as gcx
from gpucomplexity.cli import main
from support.diagnoses import finding

pytestmark = pytest.mark.filterwarnings("ignore::gpucomplexity.DataWarning")


def customers(seed, n):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "months": rng.integers(1, 73, n),
            "fee": rng.lognormal(4, 0.4, n).round(2),
            "age": np.where(rng.random(n) < 0.1, np.nan, rng.normal(45, 12, n).round()),
            "plan": rng.choice(["basic", "plus", "family"], n, p=[0.5, 0.3, 0.2]),
            "town": [f"t{at}" for at in rng.zipf(1.6, n) % 90],
        }
    )


def patients(seed, n_patients, first=0):
    rng = np.random.default_rng(seed)
    who = np.repeat(np.arange(n_patients), 8)
    X = pd.DataFrame(rng.normal(size=(n_patients, 5))[who] + 0.35 * rng.normal(size=(len(who), 5)), columns=[*"abcde"])
    return X.assign(patient=[f"P{first + at:03d}" for at in who], label=rng.integers(0, 2, n_patients)[who])


def topics(found):
    return [one.topic for one in found.details]


TRAIN = customers(0, 1000)
NEW = customers(1, 300)


@pytest.mark.parametrize(
    ("column", "values", "kind", "told"),
    [
        ("fee", np.nan, "missing values", "'fee' is empty in all test rows"),
        ("plan", None, "missing values", "'plan' is empty in all test rows"),
        ("age", NEW["age"].mask(NEW.index % 3 == 0), "missing values", "'age' is missing in"),
        ("plan", NEW["plan"].replace("plus", "gold"), "categories", "'gold' in 3.% of the test rows and lacks 'plus'"),
        ("plan", NEW["plan"].mask(NEW.index < 30, "trial"), "categories", r"'trial' in 10% of the test rows\."),
        ("plan", NEW["plan"].mask(NEW.index < 150, "family"), "distribution", "'plan' is 'family' in"),
        ("months", NEW["months"] / 12, "unit", "about 12 times smaller"),
        ("fee", NEW["fee"] * 100, "unit", "about (9.|100) times larger"),
        ("months", NEW["months"] + 30, "distribution", "'months' is over"),
        ("months", NEW["months"].mask(NEW.index < 18, -999), "distribution", "6.0% of the test rows, as far as -999"),
    ],
)
def test_a_shift_names_its_column_and_what_changed(column, values, kind, told):
    found = gcx.check(TRAIN, NEW.assign(**{column: values}))
    assert not found.ok
    assert topics(found) == ["shift"]
    assert found.details[0].headline == f"The test set differs from the training rows in '{column}'."
    assert found.columns[["column", "kind"]].to_numpy().tolist() == [[column, kind]]
    assert found.columns["sentence"].str.match(f".*{told}").all(), found.columns["sentence"][0]


def test_a_fault_in_few_rows_is_only_a_warning():
    found = gcx.check(TRAIN, NEW.assign(fee=NEW["fee"].mask(NEW.index < 10)))
    assert found.ok
    assert [(one.topic, one.severity) for one in found.details] == [("shift", "warning")]


@pytest.mark.parametrize("n_rows", [1, 20, 300, 3000])
def test_clean_batches_pass(n_rows):
    for seed in range(2, 6):
        found = gcx.check(TRAIN, customers(seed, n_rows))
        assert topics(found) == ["test"]
        assert ("a large shift would be missed" in found.findings[0]) == (n_rows < 100)


def test_float32_moves_no_column():
    X = pd.DataFrame(np.random.default_rng(0).choice([0.1, 0.7], (900, 3)))
    assert topics(gcx.check(X[:600], X[600:].astype("float32"))) == ["test"]


@pytest.mark.parametrize("kind", ["skewed", "zero-inflated", "coarse", "sparse", "wide"])
def test_a_random_split_is_no_shift_and_no_leak(kind):
    rng = np.random.default_rng(0)
    X = {
        "skewed": lambda: rng.lognormal(0, 1.5, (300, 100)),
        "zero-inflated": lambda: np.c_[np.maximum(rng.normal(size=(900, 3)) - 1, 0), rng.lognormal(size=900)],
        "coarse": lambda: rng.normal(size=(1500, 2)).round(),
        "sparse": lambda: csr_array(rng.random((300, 3000)) * (rng.random((300, 3000)) < 0.004)),
        "wide": lambda: rng.normal(size=(150, 2000)),
    }[kind]()
    n_new = X.shape[0] // 3
    assert topics(gcx.check(X[n_new:], X[:n_new])) == ["test"]


def test_one_column_among_many_is_named():
    X = np.random.default_rng(1).normal(size=(400, 1000))
    X[300:, 777] *= 1000
    assert gcx.check(X[:300], X[300:]).columns[["column", "kind"]].to_numpy().tolist() == [["x777", "unit"]]


def test_columns_that_no_longer_fit_each_other():
    rng = np.random.default_rng(2)
    X = rng.normal(size=(900, 1)) + 0.2 * rng.normal(size=(900, 4))
    X[600:, 0] = rng.permutation(X[600:, 0])
    assert "in no single column" in finding(gcx.check(X[:600], X[600:]), "shift")


def test_embeddings_of_other_topics(data_dir):
    arrays = np.load(data_dir / "text-embeddings.npz")
    order = np.random.default_rng(0).permutation(len(arrays["y"]))
    X = arrays["X"][order]
    is_chosen = np.isin(arrays["y"][order], np.unique(arrays["y"])[:2])
    assert gcx.check(X[:1000], X[1000:]).ok
    told = finding(gcx.check(X[:1000], X[1000:][is_chosen[1000:]]), "shift")
    assert "its rows" in told
    assert "is at most" not in told


def test_texts_in_other_words():
    rng = np.random.default_rng(3)
    words = ["".join(rng.choice(list("abcdefgh"), 5)) for _ in range(200)]
    usual, other = ([" ".join(rng.choice(chosen, 9)) for _ in range(400)] for chosen in (words[:120], words[80:]))
    assert gcx.check(usual[:300], usual[300:]).ok
    assert topics(gcx.check(usual[:300], other[:100])) == ["shift"]


def test_later_dates_are_no_shift_and_are_not_claimed_to_be_alike():
    X = customers(4, 600).assign(day=pd.date_range("2021-01-01", periods=600))
    assert "apart from dates" in finding(gcx.check(X[:450], X[450:]), "test")


def test_a_batch_that_was_exported_twice():
    found = gcx.check(TRAIN, pd.concat([NEW, NEW[:100]]))
    assert topics(found) == ["copies", "test"]
    assert found.details[0].numbers == {"rows": 100}


def test_a_large_batch_is_searched_through_a_sample():
    rng = np.random.default_rng(5)
    X = rng.normal(size=(16_000, 24))
    new = rng.normal(size=(16_000, 24))
    new[[7, 9000]] = X[[3, 4]].astype("float32")
    assert gcx.check(X, new).rows["duplicate_of"].dropna().to_dict() == {7: 3, 9000: 4}
    new[1000:1200] = X[:200] + 0.01 * rng.normal(size=(200, 24))
    assert gcx.check(X, new).rows["duplicate_of"].dropna().tolist() == [3, *range(200), 4]


def test_an_array_on_the_gpu_is_checked_as_on_the_cpu(cupy):
    X = np.random.default_rng(6).normal(size=(80, 3))
    new = np.r_[X[:5], X[:40] * [1, 1, 1000] + 1]
    assert gcx.check(cupy.asarray(X), cupy.asarray(new)).findings == gcx.check(X, new).findings


def test_new_patients_are_no_shift():
    train = patients(0, 40).drop(columns="label")
    for seed in range(1, 5):
        found = gcx.check(train, patients(seed, 10, 100), train["patient"], drop="patient")
        assert "no group is in both" in finding(found, "test")


@pytest.mark.parametrize("way", ["column", "unnamed", "only in the new rows", "keyword"])
def test_shared_groups_are_a_leak(way):
    train = patients(0, 40).drop(columns="label")
    new = patients(1, 10, 37).drop(columns="label")
    new["patient"] = new["patient"].str.lower()
    groups = train["patient"]
    found = {
        "column": lambda: gcx.check(train, new, groups, drop="patient"),
        "unnamed": lambda: gcx.check(train, new, groups.to_numpy(), drop="patient"),
        "only in the new rows": lambda: gcx.check(train.drop(columns="patient"), new, groups),
        "keyword": lambda: gcx.check(train.iloc[:, :5].to_numpy(), new.iloc[:, :5].to_numpy(), groups, new["patient"]),
    }[way]()
    assert not found.ok
    assert found.details[0].numbers == {"rows": 24, "groups": 3}
    assert found.rows["in_known_group"].tolist() == [True] * 24 + [False] * 56


def test_unknown_groups_are_not_called_new():
    train = patients(0, 40).drop(columns="label")
    found = gcx.check(train, patients(1, 10), train["patient"].str[1:] + "x", drop="patient")
    assert "Its groups may be those of training" in finding(found, "test")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((TRAIN[:5], NEW), "X has 5 rows"),
        ((TRAIN, NEW.drop(columns="fee")), "lack 'fee'"),
        ((TRAIN, NEW, None, NEW["town"]), "groups_new is given without groups"),
        ((TRAIN, NEW, TRAIN["town"], NEW["town"][:9]), "300 rows but groups_new has 9"),
    ],
)
def test_bad_input_names_its_cause(arguments, cause):
    with pytest.raises(gcx.InputError, match=cause):
        gcx.check(*arguments)


def test_diagnose_says_what_check_says():
    new = pd.concat([TRAIN[:5], NEW[:100]]).assign(fee=np.nan)
    d = gcx.diagnose(TRAIN[:200], TRAIN["months"][:200] > 30, X_test=new)
    assert "'fee' is empty" in finding(d, "shift")
    assert set(gcx.check(TRAIN[:200], new).details) <= set(d.details)


def test_a_shifted_test_set_with_a_new_class():
    rng, y = np.random.default_rng(10), np.arange(60) % 2
    X = rng.normal(size=(60, 5)) + 2 * y[:, None]
    d = gcx.diagnose(X, y, X_test=X + 19, y_test=[7, None, *y[2:]])
    assert "'x0' is over" in finding(d, "shift")
    assert "lacks: 7" in finding(d, "new classes")
    assert d.test_rows["p_wrong"].isna().tolist() == [True, True] + [False] * 58
    assert finding(d, "leak") is None  # every feature tells much, and none stands out


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_more_error_without_a_shift_points_to_the_labels(task):
    X = np.random.default_rng(11).normal(size=(220, 3))
    y = X[:, 0] > 0 if task == "classification" else X[:, 0] + X[:, 1]
    clean, shuffled = (gcx.diagnose(X[:120], y[:120], None, X[120:], y[120:][::by], task=task) for by in (1, -1))
    assert "Its error is" in finding(clean, "test")
    assert finding(clean, "shift") is None
    assert "seem to differ from those in training" in finding(shuffled, "shift")
    assert finding(shuffled, "test") is None


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda **tables: [table.to_csv(f"{name}.csv", index=False) for name, table in tables.items()]


def test_the_same_patients_in_both_files(files, capsys):
    table = patients(0, 30)
    files(train=table[table.index % 4 > 0], test=pd.concat([table[::4], patients(1, 5, 50)]))
    assert main(["diagnose", "train.csv", "--groups", "patient", "--test", "test.csv", "--fail-on", "alarm"]) == 3
    told = " ".join(capsys.readouterr().out.split())
    assert "60 of its 100 rows have a group that is in training too (30 groups)" in told
    assert "On the others the error is" in told
    assert main(["check", "train.csv", "test.csv", "--groups", "patient"]) == 3
    assert "60 of its 100 rows have a group" in capsys.readouterr().out


def test_the_command_check(files, capsys, tmp_path):
    files(train=TRAIN.assign(churn=TRAIN["months"] < 20), new=NEW, cents=NEW.assign(fee=100 * NEW["fee"]))
    assert main(["check", "train.csv", "new.csv"]) == 1
    assert "name its target with --target" in " ".join(capsys.readouterr().err.split())
    assert main(["check", "train.csv", "new.csv", "-t", "churn"]) == 0
    assert main(["check", "train.csv", "cents.csv", "-t", "churn", "--fail-on", "never"]) == 0
    for name in "out.json", "out.csv", "out.html":
        assert main(["check", "train.csv", "cents.csv", "-t", "churn", "-o", name]) == 3
    document = json.loads((tmp_path / "out.json").read_text())
    assert (document["ok"], document["columns"][0]["kind"]) == (False, "unit")
    assert len(pd.read_csv("out.csv")) == len(NEW)
    assert "change of unit" in (tmp_path / "out.html").read_text(encoding="utf-8")


def test_a_guessed_target_is_checked_too(files, capsys):
    files(train=TRAIN[["fee", "plan"]], new=NEW[["fee", "plan"]].replace("plus", "gold"))
    assert main(["check", "train.csv", "new.csv"]) == 3
    assert "'gold'" in capsys.readouterr().out


@pytest.mark.parametrize(
    "change",
    [
        lambda test: test.assign(sex=test.sex.str.upper()),
        lambda test: test.assign(label=None),
        lambda test: test.rename(columns={"label": "Label"}).assign(a=test.a.astype("float32").astype(float)),
        lambda test: test.rename(columns=str.upper),
    ],
    ids=["categories in capitals", "an empty target", "Label and rounding", "a header in capitals"],
)
def test_a_test_file_that_is_written_a_little_differently(files, capsys, change):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(40, 5, (400, 4)).round(1), columns=[*"abcd"])
    table = table.assign(sex=rng.choice(["male", "female"], 400), label=rng.integers(0, 3, 400))
    files(train=table[:300], test=change(table[280:]))
    assert main(["check", "train.csv", "test.csv", "--target", "label"]) == 3
    told = "".join(capsys.readouterr())
    assert "20 of its 120" in told
    assert "differs" not in told
    assert "as asked" not in told
