"""Slow, obvious references that share no code with the product."""

import itertools
import math

import numpy as np


def distances(a, b, power=2, categorical=()):
    total = np.zeros((len(a), len(b)))
    for f in range(a.shape[1]):
        side = np.abs(a[:, f, None] - b[:, f])
        total += (side != 0) if f in categorical else side**power
    return total


def canonical_order(x, y):
    def splitmix(i, mask=2**64 - 1):
        z = (i + 1) * 0x9E3779B97F4A7C15 & mask
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 & mask
        z = (z ^ z >> 27) * 0x94D049BB133111EB & mask
        return z ^ z >> 31

    by_content = sorted(range(len(x)), key=lambda i: (tuple(x[i]), y[i]))
    return np.array([by_content[i] for i in sorted(range(len(x)), key=splitmix)])


def kruskal(matrix):
    """The edges (i, j), i < j, of the one tree under the order (distance, i xor j, i)."""
    i, j = np.triu_indices(len(matrix), 1)
    part, edges = np.arange(len(matrix)), set()
    for e in np.lexsort((i, i ^ j, matrix[i, j])):
        if part[i[e]] != part[j[e]]:
            part[part == part[i[e]]] = part[j[e]]
            edges.add((int(i[e]), int(j[e])))
            if len(edges) == len(matrix) - 1:
                break
    return edges


def neighbours(matrix, allowed, k):
    """Each row's k nearest allowed columns, padded with -1."""
    found = []
    for i, row in enumerate(matrix):
        ranked = sorted(np.flatnonzero(allowed[i]), key=lambda j: (row[j], i ^ j))
        found.append((ranked + [-1] * k)[:k])
    return np.array(found)


def lloyd(x, centres, turns=300):
    centres, labels = centres.copy(), None
    for _ in range(turns):
        nearest = distances(x, centres).argmin(axis=1)
        if labels is not None and (nearest == labels).all():
            break
        labels = nearest
        for c in set(labels):
            centres[c] = [math.fsum(column) / len(column) for column in x[labels == c].T]
    return labels, centres


def mst(x, y, **norm):
    order = canonical_order(x, y)
    x, y = x[order], y[order]
    return sum(y[i] != y[j] for i, j in kruskal(distances(x, x, **norm))) / len(x)


def adh(x, y, epsilon=None, growth="closure"):
    n, matrix = len(x), np.sqrt(distances(x, x))
    if epsilon is None:
        pairs = matrix[np.triu_indices(n, 1)]
        epsilon = pairs.min() + 0.1 * (pairs.max() - pairs.min())
    elif epsilon == "ho":
        across = matrix[(y[:, None] != y) & (matrix > 0)]
        epsilon = 0.55 * across.min() if len(across) else 0
    subsets = set()
    for i in range(n):
        reached = kept = {i}
        while True:
            grown = reached | {int(j) for r in reached for j in np.flatnonzero(matrix[r] < epsilon)}
            pure = len({y[j] for j in grown}) == 1
            if grown == reached or not pure:
                break
            reached = kept = grown
        subsets.add(frozenset(kept if pure or growth == "highest_order" else {i}))
    return len(subsets) / n


def mfe(x, y):
    shares = []
    for a, b in itertools.combinations(sorted(set(y)), 2):
        both = x[(y == a) | (y == b)]
        low = np.maximum(x[y == a].min(axis=0), x[y == b].min(axis=0))
        high = np.minimum(x[y == a].max(axis=0), x[y == b].max(axis=0))
        shares.append(((low <= both) & (both <= high)).mean(axis=0).min())
    return np.mean(shares) if shares else np.nan


def clc(x, y, k, seed=0, n_init=10):
    """Plain k-means++ and Lloyd in floating point, from the same random numbers."""
    order = canonical_order(x, y)
    x, y, runs = x[order], y[order], []
    for luck in np.random.default_rng(seed).random((n_init, k)):
        seeds = [int(luck[0] * len(x))]
        for number in luck[1:]:
            running = np.cumsum(distances(x, x[seeds]).min(axis=1))
            seeds.append(int(np.argmax(running > number * running[-1])))
        labels, centres = lloyd(x, x[seeds])
        runs.append((((x - centres[labels]) ** 2).sum(), labels))
    labels = min(runs, key=lambda run: run[0])[1]
    return 1 - np.mean(
        [np.unique(y[labels == c], return_counts=True)[1].max() / (labels == c).sum() for c in set(labels)]
    )
