"""`diagnose` on text alone, beside TF-IDF with a tuned logistic regression on the same five folds.

    python benchmarks/diagnose_text.py --data FOLDER

FOLDER holds noisy/news.npz and noisy/banking77.npz, each with the arrays `text` and `y`. The peer is given its best
penalty and its best kind of terms in hindsight.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_union

import gpucomplexity as gcx

PENALTIES = (1, 10, 100)
WORDS = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True, dtype=np.float32)
CHARACTERS = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), min_df=2, sublinear_tf=True, dtype=np.float32)
TERMS = {"words": WORDS, "words and characters": make_union(WORDS, CHARACTERS)}


def peer_errors(texts, y, splits):
    """The error for each kind of terms and each C."""
    errors = {}
    for name, vectoriser in TERMS.items():
        Z = vectoriser.fit_transform(texts)
        for train, test in splits:
            model = LogisticRegression(max_iter=100, warm_start=True)
            for C in PENALTIES:
                wrong = model.set_params(C=C).fit(Z[train], y[train]).predict(Z[test]) != y[test]
                errors[name, C] = errors.get((name, C), 0) + wrong.sum() / len(y)
    return errors


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    folder = parser.parse_args().data
    print("| table | diagnose | its text learner | tuned logistic regression | CPU seconds: diagnose; the peer |")
    print("|---|--:|--:|--:|---|")
    for name in ("news", "banking77"):
        arrays = np.load(folder / "noisy" / f"{name}.npz")
        texts = arrays["text"].tolist()
        y = arrays["y"]
        start = time.process_time()
        d = gcx.diagnose(texts, y, cv=5, progress=False)
        middle = time.process_time()
        errors = peer_errors(texts, y, list(d.cv.split(texts)))
        terms, C = min(errors, key=errors.get)
        alone = d.models.loc["text", "error"]
        print(
            f"| {name} | {d.error:.2%} | {alone:.2%} | {errors[terms, C]:.2%} ({terms}, C = {C}) "
            f"| {middle - start:.0f}; {time.process_time() - middle:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
