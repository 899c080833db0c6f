"""The neighbourhood measures and per-row hardness by slow loops over the whole distance matrix."""

import itertools
import math
from collections import Counter

import numpy as np

from oracles import primitives as oracle


def one_at_a_time(holds, priority):
    """The centres of a greedy cover. `priority(i, uncovered)` is greatest for the next one."""
    uncovered, centres = np.ones(len(holds), bool), np.zeros(len(holds), bool)
    while uncovered.any():
        i = max(np.flatnonzero(uncovered), key=lambda i: priority(i, uncovered))
        uncovered &= ~holds[i]
        uncovered[i], centres[i] = False, True
    return centres


class Reference:
    """Everything is in canonical order, or in the `order` given. Only Gower scales its columns."""

    def __init__(self, x, y, metric="euclidean", categorical=(), k=5, order=None):
        raw = x
        if metric == "gower":
            x = (x - x.min(axis=0)) / np.where(np.ptp(x, axis=0) > 0, np.ptp(x, axis=0), 1)
        if metric == "cosine":
            x = x / np.abs(x).max(axis=1, keepdims=True)
            x = x / np.sqrt(oracle.distances(x, np.zeros_like(x[:1])))
        self.order = oracle.canonical_order(x, y) if order is None else order
        self.raw, x, self.y, self.n, self.k = raw[self.order], x[self.order], y[self.order], len(y), min(k, len(y) - 1)
        power = 1 if metric in ("gower", "manhattan") else 2
        self.sums = oracle.distances(x, x, power, categorical)
        self.d = np.sqrt(self.sums) if power == 2 else self.sums
        self.shown = self.sums / 2 if metric == "cosine" else self.d
        self.alike, self.others = self.y[:, None] == self.y, ~np.eye(self.n, dtype=bool)
        self.enemy = oracle.neighbours(self.sums, ~self.alike, 1)[:, 0]
        self.e = self.d[range(self.n), self.enemy]
        self.to_enemy = self.shown[range(self.n), self.enemy]
        self.to_friend = np.where(self.alike & self.others, self.shown, np.inf).min(axis=1)
        self.near = self.y[oracle.neighbours(self.sums, self.others, min(max(k, 5), self.n - 1))]
        self.local = self.d < self.e[:, None]
        self.first_copy = (self.alike & (self.sums == 0)).argmax(axis=1)
        self.tree = np.zeros((self.n, self.n), bool)
        for i, j in oracle.kruskal(self.sums):
            self.tree[i, j] = self.tree[j, i] = True

    def enemies(self, k):
        return (self.near[:, :k] != self.y[:, None]).sum(axis=1)

    def t1(self, smaller_first=True):
        def radius(i):
            return self.e[i] / 2 if self.enemy[self.enemy[i]] == i else self.e[i] - radius(self.enemy[i])

        r = np.array([radius(i) for i in range(self.n)])
        holds, largest = self.d < r[:, None], [smaller_first * r[self.first_copy == j].max() for j in self.first_copy]
        return one_at_a_time(holds, lambda i, left: ((holds[i] & left).sum(), -largest[i], -self.first_copy[i], r[i]))

    def t1_ho(self):
        epsilon = 0.55 * min(self.e[self.e > 0], default=1)
        r = np.maximum(0, np.floor(self.e / epsilon) - 1) * epsilon
        return ~(self.alike & (self.d < r[:, None] - r)).any(axis=0)

    def onb(self):
        holds = self.alike & (self.d <= self.e[:, None])
        return one_at_a_time(holds, lambda i, left: ((holds[i] & left).sum(), -i))

    def clst(self):
        sizes = self.local.sum(axis=1)
        return one_at_a_time(self.local, lambda i, _: (sizes[i], -i))

    def n2(self, rows):
        rows = rows & (self.to_friend < np.inf)
        a, e = math.fsum(self.to_friend[rows]), math.fsum(self.to_enemy[rows])
        return 1.0 if not rows.any() else a / (a + e) if a + e else 0.5

    def r_aug(self):
        def r(a, b):
            return np.mean((self.near[self.y == a, : self.k] == b).sum(axis=1) > self.k / 2)

        values, sizes = [], Counter(self.y)
        for small, large in itertools.combinations(sorted(sizes, key=sizes.get), 2):
            ratio = sizes[large] / sizes[small]
            values.append((r(large, small) + ratio * r(small, large)) / (1 + ratio))
        return np.mean(values)

    def measures(self):
        """The overall values, and each class's."""
        o, classes = self.enemies(self.k), {c: self.y == c for c in sorted(set(self.y))}
        by_row = {
            "n1": (self.tree & ~self.alike).any(axis=1),
            "n3": self.enemies(1),
            "kdn": o / self.k,
            "cm": o > self.k / 2,
            "deg_over": o > 0,
            "borderline": np.isin(self.enemies(5), (2, 3)),
        } | {name: getattr(self, name)() for name in ("t1", "t1_ho", "onb", "clst")}
        on = {name: lambda rows, values=values: values[rows].mean() for name, values in by_row.items()}
        on |= {"n2": self.n2, "lsc": lambda rows: 1 - self.local[rows].sum() / rows.sum() ** 2}
        per_class = {name: {c: value(rows) for c, rows in classes.items()} for name, value in on.items()}
        overall = {name: value(np.ones(self.n, bool)) for name, value in on.items()}
        return overall | {"onb": np.mean(list(per_class["onb"].values())), "r_aug": self.r_aug()}, per_class

    def hardness(self):
        """A dict for each row, in the input's order."""
        x, y, rows = self.raw, self.y, {}
        for i in range(self.n):
            a, e, size, far = (
                self.to_friend[i],
                self.to_enemy[i],
                self.alike[i].sum(),
                self.shown[i, self.alike[i]].max(),
            )
            within = [(x[y == c].min(axis=0) <= x[i]) & (x[i] <= x[y == c].max(axis=0)) for c in set(y) - {y[i]}]
            rows[self.order[i]] = {
                "label": y[i],
                "kdn": self.enemies(self.k)[i] / self.k,
                "n1": np.mean(y[self.tree[i]] != y[i]),
                "n2": 1.0 if a == np.inf else a / (a + e) if a + e else 0.5,
                "lsc": 1 - self.local[i].sum() / size,
                "lsr": 1.0 if e == 0 else 0.0 if e >= far else 1 - e / far,
                "usefulness": 1 - (self.local[:, i] & self.others[i]).sum() / size,
                "harmfulness": (self.enemy == i).sum() / (self.n - size),
                "f1": np.mean(within),
                "type": ["safe", "safe", "borderline", "borderline", "rare", "outlier"][self.enemies(5)[i]],
                "neighbour_label": Counter(self.near[i, : self.k]).most_common(1)[0][0],
            }
        return [rows[i] for i in range(self.n)]
