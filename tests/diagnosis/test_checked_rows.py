"""The check of some rows: which to check, what they tell, and the sheet that a person fills in."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.special import softmax
from sklearn.datasets import make_blobs
from sklearn.metrics import f1_score
from sklearn.neighbors import NearestNeighbors

import gpucomplexity as gcx
from gpucomplexity.cli import main
from gpucomplexity.cli.label_sheet import read_answers
from gpucomplexity.diagnosis.checking.conclusions import conclude
from gpucomplexity.diagnosis.checking.sample import Queue
from gpucomplexity.diagnosis.checking.true_classes import Clues, guess_true_classes
from gpucomplexity.report import render
from support.diagnoses import finding

N = 900
RNG = np.random.default_rng(0)
CLASSES = np.array(["ash", "NA", "+elm"])
CODES = np.arange(N) % 3
X = pd.DataFrame(RNG.normal(size=(N, 3)) + 4 * np.eye(3)[CODES], [f"r{at}" for at in range(N)], list("abc"))
TRUTH = pd.Series(pd.Categorical(CLASSES[CODES]), X.index)
Y = TRUTH.mask((TRUTH == "ash") & (X["b"] > 0), "+elm")  # a mistake that the features predict, as people make them
WRONG = Y != TRUTH


@pytest.fixture(scope="module")
def before():
    return gcx.diagnose(X, Y)


@pytest.fixture(scope="module")
def after(before):
    return gcx.diagnose(X, Y, checked=TRUTH[before.to_check().index])


def test_checked_rows_reveal_mistakes_that_the_models_learned(before, after):
    assert before.rows["p_wrong"].mean() < WRONG.mean() / 4
    assert after.noise_interval[0] < WRONG.mean() < after.noise_interval[1] < WRONG.mean() + 0.05
    assert after.true_error_interval[0] < (after.rows["predicted"] != TRUTH).mean() < after.true_error_interval[1]
    assert after.error == before.error
    is_checked = after.rows["checked_label"].notna()
    assert is_checked.sum() == 200
    assert after.rows["p_wrong"][is_checked].tolist() == WRONG[is_checked].tolist()
    assert f1_score(WRONG[~is_checked], after.rows["suspect"][~is_checked]) > 0.9
    assert (after.rows["suggested_label"] == TRUTH).mean() > 0.97
    assert after.rows["p_wrong"][after.rows["suggested_label"] != after.rows["label"]].min() >= 0.5
    assert f"<dd>{after.noise_rate:.1%}</dd>" in render(after)
    assert "of the labels wrong" not in render(before)
    assert (after.details[0].topic, after.details[0].severity) == ("labels", "alarm")


def test_rows_that_the_user_chose_do_not_bias_the_rate(before, after):
    known = TRUTH[WRONG]
    alone = gcx.diagnose(X, Y, checked=known)
    assert np.isnan(alone.noise_rate)
    assert "no rate" in finding(alone, "labels")
    assert (alone.rows["suggested_label"] == TRUTH).mean() > 0.97
    both = gcx.diagnose(X, Y, checked=pd.concat([TRUTH[before.to_check().index], known]))
    assert both.noise_rate == pytest.approx(WRONG.mean(), abs=0.02)


@pytest.mark.parametrize("count", [2, 20, 60])
def test_known_corrections_do_not_cast_doubt_on_the_right_labels(count):
    is_flipped = np.random.default_rng(1).random(N) < 0.1
    given = pd.Series(CLASSES[(CODES + is_flipped) % 3], X.index, "category")
    d = gcx.diagnose(X, given, checked=TRUTH[is_flipped][:count])
    assert f1_score(is_flipped, d.rows["suspect"]) > 0.9
    assert d.rows["p_wrong"].mean() < 0.15


def test_a_second_round_extends_the_sample_and_takes_the_likeliest(before, after, tmp_path):
    more = after.to_check(100)
    assert more["checked_label"].isna().all()
    assert more.index[:50].equals(before.to_check(250).index[200:])
    assert WRONG[more.index[50:]].mean() > 0.9
    after.save(tmp_path / "d.json")
    loaded = gcx.load(tmp_path / "d.json")
    assert loaded.to_check(100).index.equals(more.index)
    assert (loaded.noise_interval, loaded.true_error) == (after.noise_interval, after.true_error)
    assert len(before.to_check(10 * N)) == N


def test_with_every_row_checked_the_rate_is_exact():
    d = gcx.diagnose(
        csr_array(X[:21].to_numpy()), Y[:21].reset_index(drop=True), checked=TRUTH[:21].reset_index(drop=True)
    )
    assert d.noise_interval == (d.noise_rate, d.noise_rate) == (WRONG[:21].mean(),) * 2
    assert d.to_check().empty


def test_one_of_several_labels_is_checked():
    labels = pd.DataFrame({"p": X["a"] > 2, "q": X["b"] > 2})[:40]
    found = gcx.diagnose(X[:40], labels, task="multilabel", checked=labels[["q"]])
    assert found["q"].noise_rate == 0
    assert np.isnan(found["p"].noise_rate)


@pytest.fixture(scope="module")
def clusters():
    """The clues of four classes in clusters, labelled by a rule that cuts through them; and the true classes."""
    points, truth = make_blobs(800, 30, centers=4, cluster_std=6, random_state=0)
    centres = np.array([points[truth == each].mean(axis=0) for each in range(4)])
    slopes = centres + 15 * np.random.default_rng(0).normal(size=centres.shape)
    predictions = softmax(points @ slopes.T / 200, axis=1)
    inputs = points / np.sqrt(points.var(axis=0).sum())
    neighbours = NearestNeighbors(n_neighbors=20).fit(points).kneighbors()[1]
    return Clues(inputs, np.eye(4)[predictions.argmax(axis=1)], predictions, predictions, neighbours), truth


def test_the_unchecked_neighbours_show_where_a_class_ends(clusters):
    clues, truth = clusters
    labels = clues.given.argmax(axis=1)
    queue = Queue.of(clues.predictions.max(axis=1), np.arange(800), 0)
    checked = np.where(np.isin(np.arange(800), queue.order[:40]), truth, -1)

    def n_mistakes(clues):
        probabilities, _ = conclude(clues, labels, labels, checked, queue.sample(checked >= 0), 0)
        return np.sum(probabilities.argmax(axis=1) != truth)

    assert n_mistakes(clues) < 0.75 * n_mistakes(clues._replace(neighbours=None))


def test_a_row_is_guessed_without_its_own_answer(clusters):
    """The intervals rely on that. The answer could also come back by way of the neighbours."""
    clues, truth = clusters
    checked = np.where(np.arange(800) < 50, truth, -1)
    first = guess_true_classes(clues, checked, np.arange(50), np.random.default_rng(0))
    checked[0] = (checked[0] + 1) % 4
    second = guess_true_classes(clues, checked, np.arange(50), np.random.default_rng(0))
    for one, other in zip(first, second):
        assert one[0] == pytest.approx(other[0])
        assert one[1:] != pytest.approx(other[1:], abs=0.01)


@pytest.mark.parametrize("rate", [0.01, 0.3])
@pytest.mark.parametrize("model", ["good", "misleading"])
def test_the_share_is_unbiased_and_its_interval_holds(rate, model):
    rng = np.random.default_rng(1)
    chance = rng.beta(rate, 1 - rate, 3000)
    is_wrong = rng.random(3000) < chance
    expected = chance if model == "good" else (1 - chance) / 3
    found = []
    for seed in range(300):
        queue = Queue.of(1 - chance, np.arange(3000), seed)
        is_checked = np.isin(np.arange(3000), queue.order[:200]) | (chance > 0.99)
        share, (low, high) = queue.sample(is_checked).share(expected, np.where(is_checked, is_wrong, np.nan))
        found.append((share, low <= is_wrong.mean() <= high))
    mean, coverage = np.mean(found, axis=0)
    assert mean == pytest.approx(is_wrong.mean(), abs=0.005)
    assert coverage > 0.92


def test_blanks_widen_the_interval_by_what_they_could_hide():
    is_wrong = np.arange(5000) % 10 == 0
    queue = Queue.of(np.full(5000, 0.9), np.arange(5000), 0)
    is_checked = np.isin(np.arange(5000), queue.order[:400]) & ~is_wrong
    _, (_, high) = queue.sample(is_checked).share(np.full(5000, 0.1), np.where(is_checked, 0.0, np.nan))
    assert high > 0.08


@pytest.mark.parametrize(
    ("checked", "message"),
    [
        ({"r1": "ahs"}, "row 'r1': 'ahs' is none of the classes; did you mean 'ash'"),
        ({"r1": None}, "holds no label"),
        ({7: "ash"}, "row 7, which is not in the index"),
        (pd.Series(["ash", "NA"], ["r1", "r1"]), "row 'r1' two different labels"),
        (["ash"], "must be a Series"),
    ],
)
def test_bad_answers_are_named(checked, message):
    with pytest.raises(gcx.InputError, match=message):
        gcx.diagnose(X, Y, checked=checked)


def test_the_loop_from_the_command_line(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    truth = TRUTH[:150].astype(str).replace("NA", "oak").reset_index(drop=True)
    labels = Y[:150].astype(str).replace("NA", "oak").to_numpy()
    X[:150].assign(id=[f"=id{at}" for at in range(150)], label=labels).to_csv("t.csv", index=False)
    assert main(["diagnose", "t.csv", "--to-check", "s.csv", "--to-check-rows", "80"]) == 0
    sheet = pd.read_csv("s.csv")
    assert sheet.columns.tolist() == ["row", "id", "label", "checked_label", "a", "b", "c"]
    assert sheet["id"].tolist() == [f"'=id{row}" for row in sheet["row"]]
    assert sheet["checked_label"].isna().all()
    sheet["checked_label"] = truth[sheet["row"]].str.upper().to_numpy()
    sheet.sort_values("a").to_csv("s.csv", sep=";", decimal=",", index=False, encoding="utf-8-sig")
    filled = (tmp_path / "s.csv").read_bytes()
    for flags in ["--to-check", "s.csv"], ["--to-check", "t.csv"], ["--checked", "s.csv", "-o", "s.csv"]:
        assert main(["diagnose", "t.csv", *flags]) == 1
    assert (tmp_path / "s.csv").read_bytes() == filled
    assert main(["diagnose", "t.csv", "--checked", "s.csv", "--to-check", "more.csv", "-o", "d.json"]) == 0
    d = gcx.load("d.json")
    assert d.rows["checked_label"].dropna().to_dict() == truth[sheet["row"]].to_dict()
    assert d.noise_interval[0] <= WRONG[:150].mean() <= d.noise_interval[1]
    assert sorted([*sheet["row"], *pd.read_csv("more.csv")["row"]]) == list(range(150))


@pytest.fixture
def answers_of(tmp_path):
    (tmp_path / "t.csv").write_text("x,label\n" + "".join(f"{at}.5,{CLASSES[at % 3]}\n" for at in range(9)))
    table = gcx.read_table(tmp_path / "t.csv", keep="label")

    def read(text):
        (tmp_path / "s.csv").write_text(text, encoding="utf-8")
        return read_answers([str(tmp_path / "s.csv")], table).to_dict()

    return read


@pytest.mark.parametrize(
    "text",
    [
        "row,label,checked_label\n0,ash,NA\n2,'+elm,'+elm\n3,ash,\n4,NA,ash\n",
        "\ufeffRow;Checked Label;note\r\n4; ASH ;1,234\r\n;;\r\n2;+Elm;\r\n0;na;sure\r\n3;?;unsure\r\n",
        "checked_label\trow\nNA\t0.0\n+elm\t2.0\nash\t4.0\nash\t4.0\n",
    ],
)
def test_a_sheet_as_people_save_it(answers_of, text):
    assert answers_of(text) == {0: "NA", 2: "+elm", 4: "ash"}


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("3,ash,ahs", r"line 3 \(row 3\): 'ahs' is none of the classes; did you mean 'ash'"),
        ("9,ash,ash", "line 3: row is '9', and must be a whole number from 0 to 8"),
        ("1.000,NA,ash", "line 3: row is '1.000', and must"),
        (",ash,ash", "line 3: row is '', and must"),
        ("2,ash,ash", r"line 3 \(row 2\): its label is 'ash', and t.csv has '\+elm'"),
        ("0,ash,NA", r"line 3 \(row 0\): that row was checked as 'ash' too"),
    ],
)
def test_a_fault_in_a_sheet_is_named_by_its_line(answers_of, lines, message):
    with pytest.raises(gcx.InputError, match=message):
        answers_of(f"row,label,checked_label\n0,ash,ash\n{lines}\n")
