"""Accuracy of ComplexitySubspaceClassifier against BaggingClassifier, by cross-validation.

    python benchmarks/ensemble.py --data FOLDER

Both get the same members (3-NN on standardised columns), subspace size and folds, and neither samples rows.
FOLDER holds the files of FILES, at any depth. The output is Markdown.
"""

import argparse
import sys
import warnings
from pathlib import Path

import numpy as np
from sklearn import datasets
from sklearn.ensemble import BaggingClassifier
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gpucomplexity as gcx

BUNDLED = {"iris": datasets.load_iris, "wine": datasets.load_wine, "breast cancer": datasets.load_breast_cancer}
FILES = {
    "sonar": "sonar.csv",
    "glass": "glass.data",
    "ecoli": "ecoli.data",
    "heart": "heart_scale",
    "diabetes": "diabetes.arff",
    "vote": "vote.arff",
    "raisin": "Raisin_Dataset.xlsx",
}
MEMBERS, NOISE_COLUMNS, FOLDS = 50, 100, 5
SELECTIONS = ("easiest", "auto")


def tables(folder):
    """All are read before any work starts."""
    found = {name: load(return_X_y=True) for name, load in BUNDLED.items()}
    for name, file in FILES.items() if folder else ():
        path = next(folder.rglob(file), None)
        if path is None:
            sys.exit(f"{file} is not in {folder}; docs/ensemble.md lists the files")
        table = gcx.read_table(path)
        found[name] = numbers(table.X), np.asarray(table.y)
    return found


def numbers(frame):
    """Categories become their codes; a missing one is -1."""
    columns = [column.cat.codes if column.dtype == "category" else column for _, column in frame.items()]
    return np.column_stack(columns).astype(float)


def accuracies(X, y, size, repeats, seed):
    """In %, for bagging and then each selection. Every fold draws other subspaces."""
    member, scores = KNeighborsClassifier(3), []
    splits = RepeatedStratifiedKFold(n_splits=FOLDS, n_repeats=repeats, random_state=seed).split(X, y)
    for fold, split in enumerate(splits):
        shared = {"estimator": member, "n_estimators": MEMBERS, "random_state": 1000 * seed + fold}
        models = [BaggingClassifier(max_features=size, bootstrap=False, **shared)]
        models += [gcx.ComplexitySubspaceClassifier(n_features=size, selection=way, **shared) for way in SELECTIONS]
        pipelines = (make_pipeline(StandardScaler(), model) for model in models)
        scores.append([cross_val_score(each, X, y, cv=[split], error_score="raise")[0] for each in pipelines])
    return 100 * np.mean(scores, axis=0)


def show(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def figures(scores):
    return *(f"{score:.1f}" for score in scores), f"{scores[-1] - scores[0]:+.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, help="without it, only scikit-learn's bundled sets are used")
    parser.add_argument("--repeats", type=int, default=2, help=f"of {FOLDS}-fold cross-validation")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--noise", type=int, help="make only the table with this many noise columns")
    args = parser.parse_args()
    warnings.filterwarnings("ignore", "The least populated class")  # ecoli has two classes of two rows
    found = tables(args.data)
    for noise in (0, NOISE_COLUMNS) if args.noise is None else [args.noise]:
        print(f"\n**{noise or 'No'} noise columns added**\n")
        header = "data set", "rows x features", "subspace", "bagging", *SELECTIONS, "auto - bagging"
        show(*header)
        show("---", *["--:"] * (len(header) - 1))
        lines = []
        for name, (X, y) in found.items():
            size = min(5, X.shape[1] // 2)
            wide = np.hstack([X, np.random.default_rng(args.seed).normal(size=(len(X), noise))])
            lines.append(accuracies(wide, y, size, args.repeats, args.seed))
            show(name, f"{len(wide)} x {wide.shape[1]}", size, *figures(lines[-1]))
        mean = np.mean(lines, axis=0)
        show("**mean**", "", "", *figures(mean))


if __name__ == "__main__":
    main()
