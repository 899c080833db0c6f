"""`--checked` refuses a table whose rows have moved, and takes a sheet that a spreadsheet has mangled."""

import numpy as np
import pandas as pd
import pytest

import gpucomplexity as gcx
from gpucomplexity.cli.label_sheet import read_answers

N = 1000
RNG = np.random.default_rng(0)
WORDS = ["late", "parcel", "broken", "thanks", "refund", "quick", "never", "again"]
TABLE = pd.DataFrame(
    {
        "id": [f"P{at:04d}" for at in range(N)],
        "user_id": [f"{at:06d}" for at in RNG.permutation(N)],
        "order_id": 10**17 + 10**9 * RNG.permutation(N) + 1234,
        "day": pd.date_range("2020", periods=N).strftime("%d/%m/%Y"),
        "text": [" ".join(RNG.choice(WORDS, 12)) for _ in range(N)],
        "a": RNG.normal(size=N).round(4),
        "b": RNG.normal(size=N).round(4),
        "price": RNG.lognormal(6, 2, N).round(1),
        "size": np.where(RNG.random(N) < 0.2, np.nan, RNG.integers(100, 5000, N)),
        "site": RNG.choice(["north", "south", "west"], N),
        **{f"flag{at}": RNG.integers(2, size=N) for at in range(6)},
        "label": "same",
    }
)
TABLE.loc[N - 5 :, "label"] = "other"
ROWS = RNG.permutation(N - 10)[:200]
FLAGS = [name for name in TABLE if name.startswith("flag")]
MANGLED = [
    ("id", lambda cells: cells.str.lower().mask(np.arange(len(cells)) < 4, "P0001")),
    ("user_id", lambda cells: cells.astype(int)),
    ("order_id", lambda cells: cells.map("{:.5E}".format)),
    ("order_id", lambda cells: cells // 1000 * 1000),
    ("day", lambda cells: pd.to_datetime(cells, dayfirst=True).dt.strftime("%m/%d/%Y")),
    ("text", lambda cells: cells.str[:15] + "..."),
    ("a", lambda cells: cells.map("{:.1f}".format).str.replace(".", ",")),
    ("a", lambda cells: cells.map("{:.0%}".format)),
    ("b", lambda cells: cells.round()),
    ("price", lambda cells: cells.map("{:,.0f}".format)),
    ("price", lambda cells: cells.map("${:,.2f}".format)),
    ("size", lambda cells: cells.round(-2)),
    ("site", lambda cells: cells.mask(np.arange(len(cells)) < 5, "west")),
    ("flag0", lambda cells: cells.astype(bool)),
]


@pytest.fixture
def answers(tmp_path):
    def read(sheet, table, suffix="csv"):
        table.to_csv(tmp_path / "t.csv", index=False)
        sheet = sheet.assign(checked_label="other", note="seen").rename_axis("row")
        path = tmp_path / f"s.{suffix}"
        sheet.to_csv(path, sep=";") if suffix == "csv" else sheet.reset_index().to_parquet(path)
        return read_answers([str(path)], gcx.read_table(tmp_path / "t.csv", aside=True)).index.tolist()

    return read


def all_mangled():
    return TABLE.loc[ROWS].assign(**{name: mangle(TABLE.loc[ROWS, name]) for name, mangle in MANGLED})


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_refusal_names_a_row_and_a_column(answers, suffix):
    row = ROWS[0]
    with pytest.raises(
        gcx.InputError, match=rf"\(row {row}\): its 'id' is 'P{row:04d}', and t.csv has 'P{row + 1:04d}'"
    ):
        answers(TABLE.loc[ROWS], TABLE[1:], suffix)


@pytest.mark.parametrize("shown", [["id"], ["user_id"], ["text"], ["a", "b"], ["size"], ["site", *FLAGS]])
@pytest.mark.parametrize("moved", [TABLE[1:], TABLE.drop(800), TABLE.sort_values(["label", "a"], ascending=False)])
def test_moved_rows_are_refused(answers, shown, moved):
    assert answers(TABLE.loc[ROWS, shown], TABLE) == ROWS.tolist()
    with pytest.raises(gcx.InputError, match="fit other rows"):
        answers(TABLE.loc[ROWS, shown], moved)


@pytest.mark.parametrize(("name", "mangle"), MANGLED)
def test_a_mangled_column_is_no_reason_to_refuse(answers, name, mangle):
    assert answers(mangle(TABLE.loc[ROWS, name]).to_frame(), TABLE) == ROWS.tolist()


@pytest.mark.parametrize("count", [3, 200])
def test_a_mangled_sheet_still_shows_that_rows_moved(answers, count):
    sheet = all_mangled().drop(columns=["id", "user_id", "order_id"])[:count]
    assert answers(sheet, TABLE) == ROWS[:count].tolist()
    with pytest.raises(gcx.InputError, match="fit other rows"):
        answers(sheet, TABLE[1:])
