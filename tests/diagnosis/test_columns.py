"""Dates, free text, missing values and repeating identifiers, as a diagnosis reads them."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import issparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import gpucomplexity as gcx
from gpucomplexity.cli import main
from gpucomplexity.diagnosis import text
from gpucomplexity.diagnosis.checks.redundant import repeated_features
from gpucomplexity.diagnosis.columns import read_input, read_test_input
from gpucomplexity.diagnosis.features import Features, dense
from gpucomplexity.diagnosis.learners.text import Text
from gpucomplexity.diagnosis.splits import Split
from gpucomplexity.options import Cleaning, Settings
from gpucomplexity.report import render
from support.diagnoses import finding, problem_of

pytestmark = pytest.mark.filterwarnings("ignore::gpucomplexity.DataWarning")

N = 120
Y = np.arange(N) % 2


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def sentences(rng, endings):
    """Made-up words, and then each row's ending."""
    words = ["".join(rng.choice(list("bcdfglmnprstaeiou"), 5)) for _ in range(300)]
    return [f"{' '.join(rng.choice(words, 6))} {ending}" for ending in endings]


def reviews(rng, y=Y):
    return sentences(rng, np.where(y, "wonderful", "dreadful"))


def days(rng, n=N, unit="D", span=900):
    return pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, span, n), unit))


def table_of(X, y=Y, **cleaning):
    return read_input(X, y, Cleaning(**cleaning))


def cells(table):
    return pd.DataFrame(table.dataset.values, columns=table.dataset.feature_names)


def seconds(moments):
    return (moments - pd.Timestamp("1970-01-01")).dt.total_seconds()


def mixed(rng):
    columns = {
        "id": rng.permutation(N),
        "size": np.where(rng.random(N) < 0.2, np.nan, rng.integers(0, 9, N)),
        "review": reviews(rng),
        "day": days(rng).dt.strftime("%d/%m/%Y"),
        "store_id": rng.integers(1000, 1030, N),
    }
    return pd.DataFrame(columns)


def test_a_date_that_decides_the_label(rng):
    day = days(rng, 600)
    X = pd.DataFrame(rng.normal(size=(600, 4))).assign(day=day)
    assert gcx.diagnose(X, day.dt.day_of_week >= 5).error < 0.05


def test_an_empty_cell_that_is_the_evidence(rng):
    X = pd.DataFrame(rng.normal(size=(800, 2)), columns=["a", "b"])
    y = rng.integers(0, 2, 800)
    X["a"] = X["a"].round().mask(rng.random(800) < np.where(y, 0.7, 0.05))
    assert gcx.diagnose(X, y).error < 0.22


@pytest.mark.parametrize(
    "spelling",
    [
        None,
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y/%m/%d %H:%M",
        "%d/%m/%Y %H:%M",
        "%m/%d/%y %I:%M %p",
        "%d-%m-%y %H:%M:%S",
        "%d.%m.%Y %H:%M CET",
        "%d-%b-%Y %H:%M",
        "%B %d, %Y %H:%M",
    ],
)
def test_every_spelling_gives_the_time_and_its_parts(rng, spelling):
    when = days(rng, unit="h", span=20_000).mask(np.arange(N) == 3)
    X = pd.DataFrame({"when": when if spelling is None else when.dt.strftime(spelling), "x": 1.0})
    table = table_of(X)
    parts = {"month": when.dt.month, "day of month": when.dt.day, "weekday": when.dt.day_of_week, "hour": when.dt.hour}
    expected = pd.DataFrame({"when": seconds(when)} | {f"when ({name})": part for name, part in parts.items()})
    assert table.dates == {"when": tuple(expected)}
    np.testing.assert_array_equal(cells(table)[list(expected)].drop(3), expected.drop(3))
    assert np.flatnonzero(table.is_missing(0)).tolist() == [3]


def test_the_time_is_universal_and_the_parts_are_local(rng):
    when = days(rng, unit="h").dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    found = cells(table_of(pd.DataFrame({"when": when})))
    np.testing.assert_array_equal(found["when"], seconds(when.dt.tz_convert(None)))
    np.testing.assert_array_equal(found["when (hour)"], when.dt.hour)


def test_parts_that_only_repeat_the_time_are_no_features(rng):
    assert table_of(pd.DataFrame({"day": days(rng, span=20)})).dates == {"day": ("day", "day (weekday)")}


@pytest.mark.parametrize(
    ("values", "why"),
    [
        (["01/02/2020", "03/04/2020"], "two ways"),
        (["20-01-15", "20-02-03", "21-03-07"], "two ways"),
        (["13/02/2020", "02/13/2020"], "cannot be read"),
        (["2020-02-30", "2020-02-01"], "cannot be read"),
    ],
)
def test_doubtful_dates_are_left_out_with_the_reason(rng, values, why):
    X = pd.DataFrame({"x": rng.normal(size=N), "day": rng.choice(values, N)})
    with pytest.warns(gcx.DataWarning, match=f"Left out 'day': .*{why}"):
        table = table_of(X)
    assert table.dataset.feature_names == ("x",)
    assert [column.kind for column in table.left_out] == ["date"]
    with pytest.raises(gcx.InputError, match=why):
        table_of(X[["day"]])


def test_test_rows_are_read_as_the_table_was(rng):
    X = mixed(rng)
    table = table_of(X)
    test = X[:3].assign(day=["01/02/2021", None, X["day"][2]], review=["new words", None, X["review"][2]])
    found = read_test_input(test.iloc[:, ::-1].rename(columns=str.upper), table)
    assert cells(found)["day"][0] == pd.Timestamp("2021-02-01", tz="UTC").timestamp()
    assert found.texts["review"].tolist() == ["new words", "", X["review"][2]]
    assert cells(found)["review"][0] not in set(cells(table)["review"])
    np.testing.assert_array_equal(cells(found).loc[2], cells(table).loc[2])
    with pytest.raises(gcx.InputError, match="X_test lacks 'review'"):
        read_test_input(test.drop(columns="review"), table)
    with pytest.raises(gcx.InputError, match="in X_test, '02/13/2021' cannot be read"):
        read_test_input(test.assign(day="02/13/2021"), table)


def test_which_columns_are_text(rng):
    said = reviews(rng)
    columns = {
        "review": said,
        "canned": rng.choice(said[:40], N),
        "chinese": ["".join(map(chr, rng.integers(0x4E00, 0x4F00, 12))) for _ in Y],
        "few": rng.choice(said[:5], N),
        "town": rng.choice([" ".join(each.split()[:2]) for each in said[:40]], N),
        "recording": [f"phon_R01_S{at:02}_1" for at in range(N)],
        "file": [f"data/{each[:5]}/{each[6:11]}.png" for each in said],
    }
    X = pd.DataFrame(columns)
    table = table_of(X)
    assert list(table.texts) == ["review", "canned", "chinese"]
    assert {each.name: each.reason for each in table.left_out} == dict.fromkeys(
        ["recording", "file"], "mostly distinct codes or names"
    )
    assert list(table_of(np.array(said)).texts) == ["x0"]
    assert list(table_of(X, drop="review", categorical=[1]).texts) == ["chinese"]
    assert list(table_of([each[:5] + each[6:11] for each in said]).texts) == ["x0"]


def test_labels_of_many_words_left_in_the_table_are_no_text(rng):
    y = np.resize(reviews(rng)[:30], N)
    table = table_of(pd.DataFrame({"x": rng.normal(size=N), "intent": y}), y)
    assert table.dataset.feature_names == ("x",)


def test_identifiers_that_repeat_are_features(rng):
    X = mixed(rng).assign(user_id=[f"u{at % 60}" for at in range(N)], visit_id=np.arange(N) % 61)
    y = np.where(np.arange(N) == 0, np.nan, Y)
    table = table_of(X, y)
    assert table.identifiers == ("store_id", "user_id")
    levels = dict(zip(table.dataset.feature_names, table.dataset.levels))
    assert (levels["store_id"], levels["user_id"]) == (0, 60)
    some = table.with_rows(np.array([4, 2]))
    assert {each.name: each.values.tolist() for each in some.left_out} == X.loc[[5, 3], ["id", "visit_id"]].to_dict(
        "list"
    )
    assert some.texts["review"].tolist() == X["review"][[5, 3]].tolist()
    assert table_of(X, drop=["store_id", "day"]).identifiers == ("user_id",)


@pytest.mark.parametrize("kind", ["polars", "arrow", "array"])
def test_other_containers_give_the_same_table(rng, kind):
    X = mixed(rng).drop(columns="id").assign(typed=days(rng))
    if kind == "array":
        other = X.to_numpy()
    else:
        other = pytest.importorskip("pyarrow").Table.from_pandas(X)
        other = pytest.importorskip("polars").from_arrow(other) if kind == "polars" else other
    np.testing.assert_array_equal(table_of(other).dataset.values, table_of(X).dataset.values)


@pytest.mark.parametrize("is_sparse", [False, True])
def test_points_do_not_depend_on_the_order_of_the_rows(rng, is_sparse):
    n = 4000 if is_sparse else N
    y = np.arange(n) % 2
    X = pd.DataFrame({"a": rng.choice([0, 1, 1, 2, np.nan], n), "said": rng.choice([*reviews(rng)[:90], None], n)})
    if is_sparse:
        X["town"] = [f"t{at}" for at in rng.integers(0, 1800, n)]
    order = rng.permutation(n)
    first = problem_of(X, y)
    second = problem_of(X.iloc[order], y[order])
    assert issparse(first.features.points) == is_sparse
    np.testing.assert_allclose(dense(first.features.points), dense(second.features.points), atol=1e-12)
    np.testing.assert_array_equal(first.task.y, second.task.y)
    assert len(first.features.graph.first) == len(X.drop_duplicates())


def test_missing_values_count_for_constants_and_copies(rng):
    values = rng.normal(size=N)
    gaps = rng.random(N) < 0.3
    a = np.where(gaps, np.nan, values)
    columns = {"a": a, "twice": 2 * a, "filled": np.nan_to_num(a, nan=np.nanmedian(a)), "other": a**2, "one": a * 0 + 1}
    features = problem_of(pd.DataFrame(columns), Y).features
    is_constant = np.bincount(features.feature_of, features.varies) == 0
    assert not is_constant.any()
    assert repeated_features(features, is_constant, rng).tolist() == [-1, 0, -1, -1, -1]


@pytest.mark.parametrize("settings", [Settings(metric="cosine"), Settings(scale="none")])
def test_unscaled_points_are_not_drowned_by_seconds_or_codes(rng, settings):
    X = pd.DataFrame(rng.normal(size=(N, 3))).assign(day=days(rng), review=reviews(rng))
    runner = problem_of(X[[0]], Y).features.runner
    variances = Features(table_of(X), None, settings, runner).points.var(axis=0)
    assert variances.argmax() < 3


def test_characters_are_counted_as_scikit_learn_counts_them(rng):
    texts = [*reviews(rng)[:9], "", "Ünï  çödé, it's\n2 GO"]
    expected = CountVectorizer(analyzer="char_wb", ngram_range=(2, 4)).fit_transform(texts)
    found = text._character_counts(texts)
    np.testing.assert_allclose((found @ found.T).toarray(), (expected @ expected.T).toarray(), atol=2)


def test_texts_that_differ_in_rare_words_are_no_duplicates(rng):
    texts = [f"Dear customer, your order of {each[:17]} is on its way" for each in reviews(rng)]
    assert len(np.unique(problem_of(texts, Y).duplicates.duplicate_set)) == N


def test_the_text_learner_on_many_classes_and_on_a_number(rng):
    y = np.arange(400) % 20
    names = np.array([each[:5] + "xyz" + each[6:11] for each in sentences(rng, range(20))])
    texts = sentences(rng, names[y])
    split = Split(np.arange(300), np.arange(300, 400))
    problem = problem_of(texts, y)
    scores = Text().out_of_fold(problem, [split])[0]
    assert (scores.argmax(axis=1) == problem.task.y[split.test]).mean() > 0.95
    problem = problem_of(texts, y + rng.random(400), task="regression")
    scores = Text().out_of_fold(problem, [split])[0]
    assert np.mean((scores[:, 0] - problem.task.y[split.test]) ** 2) < 0.3
    assert not Text().applies(problem_of(rng.normal(size=(N, 2)), Y).features, problem.task)


def test_a_list_of_texts_with_a_wrong_label(rng):
    texts = reviews(rng)
    y = np.where(np.arange(N) == 7, 1 - Y, Y)
    y[[20, 41]] ^= 1
    own = make_pipeline(TfidfVectorizer(), LogisticRegression())
    d = gcx.diagnose(texts, y, X_test=reviews(rng)[:30], y_test=Y[:30], estimators={"own": own})
    assert d.error < 0.06
    assert d.test_error == 0
    assert d.models.loc[["text", "own"], "error"].max() < 0.1
    assert "Took 'x0' as free text." in d.info.notes
    assert "embedding" in finding(d, "text")
    assert 7 in d.suspects.index
    assert texts[7] in render(d, X=texts)


def test_estimators_get_dates_and_text_as_given(rng):
    X = mixed(rng)
    pd.testing.assert_frame_equal(table_of(X).used_columns(X), X.drop(columns="id"))


def test_views_may_be_text(rng):
    ranking = gcx.compare_views({"noise": rng.normal(size=(N, 3)), "text": reviews(rng)}, Y)
    assert ranking["clearly_worse"].to_dict() == {"text": False, "noise": True}


def test_the_command_gives_the_diagnosis_of_the_frame(rng, tmp_path, capsys):
    X = mixed(rng).assign(junk=rng.normal(size=N))
    y = np.where(rng.random(N) < 0.2, 1 - Y, Y)
    X[:90].assign(label=y[:90]).to_csv(tmp_path / "a.csv", index=False)
    X[90:].assign(label=y[90:]).to_csv(tmp_path / "b.csv", index=False)
    flags = ["--test", str(tmp_path / "b.csv"), "--drop", "junk", "--cv", "3", "--output", str(tmp_path / "d.json")]
    assert main(["diagnose", str(tmp_path / "a.csv"), *flags]) == 0
    said = capsys.readouterr().err
    assert said.count("Left out") == said.count("Left out 'id' (named as an identifier), 'junk' (as asked).") == 2
    assert "Took 'review' as free text." in said
    found = gcx.load(tmp_path / "d.json")
    expected = gcx.diagnose(X[:90], y[:90], X_test=X[90:], y_test=y[90:], drop="junk", cv=3)
    assert found.features["importance"].idxmax() == "review"
    assert found.features["error_alone"].isna()["review"]
    assert found.details == expected.details
    pd.testing.assert_frame_equal(found.features, expected.features)


def test_the_command_on_a_file_of_text_and_label(rng, tmp_path, capsys):
    pd.DataFrame({"text": reviews(rng), "label": Y}).to_csv(tmp_path / "texts.csv", index=False)
    path = str(tmp_path / "texts.csv")
    assert main(["diagnose", path, "--test", path, "--cv", "3", "--output", str(tmp_path / "d.json")]) == 0
    said = capsys.readouterr().err
    assert "120 rows, 1 feature;" in said
    assert "Left out" not in said
    assert gcx.load(tmp_path / "d.json").error < 0.02
