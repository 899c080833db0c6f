"""What keeping, dropping or relabelling the suspects does to a model that is trained on the cleaned table.

    python benchmarks/cleaning.py --data FOLDER

Half of each table is diagnosed and cleaned, and boosting and logistic regression are trained on it. They are tested
on the other half, in which no label is flipped.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import gpucomplexity as gcx

TABLES = {
    "tables/titanic.csv.xz": "Survived",
    "tables/telco.csv.xz": "Churn",
    "tables/adult.csv.xz": "income",
    "files/diabetes.arff": None,
    "files/Raisin_Dataset.xlsx": None,
    "files/magic04.data": None,
}
MAX_ROWS = 3000
CHOICES = ("keep", "drop", "relabel")


def scores(X, given, true, seed):
    """The test error and log loss under each choice, as the mean of the two models."""
    train, test = np.array_split(np.random.default_rng(seed).permutation(len(X))[:MAX_ROWS], 2)
    d = gcx.diagnose(X.iloc[train], given[train], cv=5)
    numbers = pd.get_dummies(X, dtype=float)
    numbers = ((numbers - numbers.mean()) / numbers.std()).fillna(0).to_numpy()
    found = {}
    for choice in CHOICES:
        cleaned = d.clean(X.iloc[train], given[train], leaks=False, suspects=choice)
        for model in HistGradientBoostingClassifier(max_depth=3), LogisticRegression(max_iter=500):
            chances = model.fit(numbers[train[cleaned.kept]], cleaned.y).predict_proba(numbers[test])
            found["error", choice, type(model)] = np.mean(chances.argmax(axis=1) != true[test])
            found["log loss", choice, type(model)] = log_loss(true[test], chances)
    return pd.Series(found).groupby(level=[0, 1]).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    warnings.simplefilter("ignore", gcx.DataWarning)
    lines = {}
    for file, target in TABLES.items():
        table = gcx.read_table(args.data / file, target=target)
        true = pd.factorize(table.y)[0]
        for share in 0, 0.1:
            runs = []
            for seed in range(args.seeds):
                is_flipped = np.random.default_rng([seed, 1]).random(len(true)) < share
                runs.append(scores(table.X, np.where(is_flipped, 1 - true, true), true, seed))
            lines[f"{share:.0%} flipped", Path(file).name.partition(".")[0]] = sum(runs) / len(runs)
    frame = pd.DataFrame(lines).T.sort_index().reindex(columns=CHOICES, level=1)
    print(frame.round(3).to_string(), frame.groupby(level=0).mean().round(3).to_string(), sep="\n\n")


if __name__ == "__main__":
    main()
