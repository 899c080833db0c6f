"""Print the table of findings in docs/study.md: python benchmarks/study_findings.py [DATA_FOLDER]"""

import argparse

import gpucomplexity as gcx
from gpucomplexity.datasets import load_abalone, load_wine_quality

PUBLISHED = {
    "Abalone": (load_abalone, {"pca": 3, "ica": 3, "projection": 5, "tree": 3}),
    "Wine": (load_wine_quality, {"pca": 3, "ica": 2, "projection": 6, "tree": 6}),
}
BEST_K = {
    "Abalone": {"original": 3, "pca": 3, "ica": 2, "tree": 2},
    "Wine": dict.fromkeys(gcx.study.VIEWS, 2),
}
RAND = {"Abalone": 0.5, "Wine": 0.6}


def listed(values, form=""):
    return ", ".join(f"{name} {value:{form}}" for name, value in values.items())


def findings(name, data_home):
    """Each finding on one data set: the claim, what we find, and whether that bears it out."""
    load, sizes = PUBLISHED[name]
    X, y = load(data_home)
    stages = ["reduction", "clustering", *(["network"] if name == "Abalone" else [])]
    tables = gcx.reduction_study(X, y, scale="none", dimensions=sizes, stages=stages).tables

    shares = tables["PCA"]["cumulative"].head(3)
    yield "three components explain over 95 %", ", ".join(f"{share:.3f}" for share in shares), shares[3] > 0.95
    chosen = gcx.reduction_study(X, y, scale="none", stages="reduction").dimensions
    del chosen["original"]
    yield f"dimensions, chosen by eye: {listed(sizes)}", f"our rules choose {listed(chosen)}", chosen == sizes
    if name == "Wine":
        importance = tables["Tree selection"].set_index("feature")["importance"][X.columns[11]]
        yield "the twelfth feature has no importance (under 0.01)", f"{importance:.3f}", importance < 0.01

    means, mixture = (tables["Clusters"].xs(method, level="method") for method in ("k-means", "mixture"))
    for view, k in BEST_K[name].items():
        best, score = means.loc[view, "k"], means.loc[view, "silhouette"]
        yield f"k-means on {view} is best at k = {k}", f"k = {best}, silhouette {score:.3f}", best == k
    rand = means.loc["original", "Rand v labels"]
    found = f"{rand:.3f} (adjusted {means.loc['original', 'adjusted v labels']:.3f})"
    yield f"k-means' Rand index against the labels is about {RAND[name]}", found, round(rand, 1) == RAND[name]
    kept = means["Rand v original"].drop("original")
    best = set(kept.nlargest(2).index)
    yield "PCA and projection keep k-means' clusters best", f"Rand {listed(kept, '.3f')}", best == {"pca", "projection"}
    scores = {"mixture": mixture.loc["original", "silhouette"], "k-means": means.loc["original", "silhouette"]}
    lower = mixture["silhouette"].round(3) < means["silhouette"].round(3)
    found = f"original: {listed(scores, '.3f')}; lower on {lower.sum()} of {len(lower)} views"
    yield "mixtures score a lower silhouette than k-means", found, lower.all()
    if "Network" in tables:
        yield from network_findings(tables["Network"])


def network_findings(table):
    loss = table["test loss"]
    reduced, gap = loss[list(gcx.study.VIEWS[1:])], loss - table["train loss"]
    found = f"test loss: {listed(loss[list(gcx.study.VIEWS)], '.3f')}"
    yield "tree features come closest to the original", found, (reduced - loss["original"]).abs().idxmin() == "tree"
    yield "ICA is worst for the network", f"{reduced.idxmax()} is", reduced.idxmax() == "ica"
    yield "clusters alone are worse", f"test loss {loss['clusters']:.3f}", loss["clusters"] > loss["original"]
    both = "original + clusters"
    found = f"test loss {loss[both]:.3f}; test minus train {gap[both]:.3f}, against {gap['original']:.3f} without"
    yield "added clusters overfit", found, loss[both] > loss["original"] and gap[both] > gap["original"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_home", nargs="?", help="the folder of the data files, which are downloaded if missing")
    data_home = parser.parse_args().data_home
    print("| data | published | found here | reproduced |\n|---|---|---|---|")
    for name in PUBLISHED:
        for claim, found, holds in findings(name, data_home):
            print(f"| {name} | {claim} | {found} | {'yes' if holds else '**no**'} |")


if __name__ == "__main__":
    main()
