"""How well duplicates and shifts are told from chance, and how long `check` takes.

python benchmarks/duplicates_and_shift.py --data FOLDER [PART ...]

FOLDER holds tables/telco.csv.xz, tables/titanic.csv.xz and noisy/news.npz. The part 'news' needs cleanlab.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import gpucomplexity as gcx
from gpucomplexity.diagnosis.columns import read_input
from gpucomplexity.diagnosis.duplicates import Duplicates
from gpucomplexity.diagnosis.features import Features
from gpucomplexity.diagnosis.problem import tasks_of
from gpucomplexity.diagnosis.running import DiagnosisRunner
from gpucomplexity.options import Cleaning, Resources, Settings

TARGETS = {"titanic": "Survived", "telco": "Churn"}


def read(data, name):
    return gcx.read_table(data / "tables" / f"{name}.csv.xz", target=TARGETS[name])


def families(X, y):
    """Each row's set of duplicates, as `diagnose` finds them."""
    features = Features(read_input(X, y, Cleaning()), None, Settings(), DiagnosisRunner(Resources(progress=False)))
    return pd.Series(Duplicates.of(features, tasks_of(features)[0]).duplicate_set[np.argsort(features.order)])


def faults(found):
    return [finding.topic for finding in found.details if finding.severity != "note"]


def real(data):
    """Tables whose rows all differ, whole and in 20 random splits."""
    for name in TARGETS:
        table = read(data, name)
        shuffled = (table.X.sample(frac=1, random_state=seed) for seed in range(20))
        found = [faults(gcx.check(X[len(X) // 4 :], X[: len(X) // 4])) for X in shuffled]
        print(
            f"{name}: {table.X.duplicated().sum()} rows equal an earlier one, "
            f"{families(table.X, table.y).duplicated().sum()} are called duplicates; "
            f"findings in 20 splits: {[topic for each in found for topic in each]}"
        )


def news(data):
    """Near duplicates among embeddings, beside Datalab's."""
    from cleanlab import Datalab

    arrays = np.load(data / "noisy" / "news.npz")
    X = arrays["X"].astype(np.float32)
    ours = families(X, arrays["y"]).duplicated(keep=False).to_numpy()
    lab = Datalab({"label": arrays["y"]}, label_name="label", verbosity=0)
    lab.find_issues(features=X, issue_types={"near_duplicate": {}})
    theirs = lab.get_issues("near_duplicate")["is_near_duplicate_issue"].to_numpy()
    print(f"news: {ours.sum()} rows have a near duplicate; Datalab finds {theirs.sum()}; {(ours & theirs).sum()} both")


def batches(data):
    """Five damaged batches of 500 customers, and 20 clean ones, against 5,000 others."""
    X = read(data, "telco").X
    shuffled = [X.sample(frac=1, random_state=seed) for seed in range(20)]
    print("clean batches with a shift:", sum("shift" in faults(gcx.check(X[:5000], X[-500:])) for X in shuffled))
    train = shuffled[0][:5000]
    rest = shuffled[0][5000:]
    batch = rest[:500]
    damaged = {
        "an empty column": batch.assign(**{"Total Charges": np.nan}),
        "a renamed category": batch.assign(Contract=batch["Contract"].astype(str).replace("Month-to-month", "Monthly")),
        "months turned to years": batch.assign(**{"Tenure Months": batch["Tenure Months"] / 12}),
        "only new customers": rest[rest["Tenure Months"] <= 6],
        "charges in cents": batch.assign(**{"Monthly Charges": 100 * batch["Monthly Charges"]}),
    }
    for damage, rows in damaged.items():
        found = gcx.check(train, rows)
        print(f"{damage}: {faults(found)}, {found.columns[['column', 'kind']].head(2).to_numpy().tolist()}")


def generated(rng):
    """A table of independent rows, with skewed, whole, missing and categorical columns that depend on each other."""
    n_rows = int(np.exp(rng.uniform(np.log(60), np.log(3000))))
    width = int(np.exp(rng.uniform(np.log(2), np.log(200))))
    latent = rng.normal(size=(n_rows, 3)) @ rng.normal(size=(3, width)) * rng.random()
    forms = [
        lambda z: z,
        np.exp,
        lambda z: z.round(rng.integers(2)),
        lambda z: np.maximum(z - 1, 0),
        lambda z: np.where(rng.random(n_rows) < 0.2, np.nan, z),
        lambda z: pd.Categorical((z * rng.choice([0.5, 5])).round()),
    ]
    chosen = rng.choice(len(forms), rng.integers(1, 4))
    return pd.DataFrame(
        {f"c{j}": forms[rng.choice(chosen)](z + rng.normal(size=n_rows)) for j, z in enumerate(latent.T)}
    )


def clean(data):
    """200 generated tables, whole and split at random."""
    found = []
    for seed in range(200):
        X = generated(np.random.default_rng(seed)).dropna(how="all")
        topics = faults(gcx.check(X[len(X) // 4 :], X[: len(X) // 4]))
        if count := families(X, np.arange(len(X)) % 2).duplicated().sum():
            topics.append(f"{count} duplicates")
        found += [(seed, topic) for topic in topics]
    print("false findings on 200 tables:", found)


def speed(data):
    """The command on two files of 100,000 x 20."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(200_000, 16)).round(4)).add_prefix("number ")
    X = X.assign(**{f"kind {j}": rng.choice(list("abcde"), len(X)) for j in range(4)})
    with tempfile.TemporaryDirectory() as folder:
        X[:100_000].to_csv(f"{folder}/train.csv", index=False)
        X[100_000:].to_csv(f"{folder}/new.csv", index=False)
        command = [sys.executable, "-m", "gpucomplexity", "check", f"{folder}/train.csv", f"{folder}/new.csv"]
        for run in ("first", "second"):
            start = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True)
            print(f"{run} run: {time.perf_counter() - start:.1f} s")


PARTS = {part.__name__: part for part in (real, news, batches, clean, speed)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"some of {', '.join(PARTS)}; by default all")
    parser.add_argument("--data", type=Path, required=True)
    args = parser.parse_args()
    warnings.simplefilter("ignore", gcx.DataWarning)
    for name in args.parts or PARTS:
        PARTS[name](args.data)


if __name__ == "__main__":
    main()
