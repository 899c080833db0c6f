"""Classifiers on the host. Each takes training inputs and labels and some queries, and scores (queries, classes).

Inputs are as `Space.inputs` has them, and labels count from 0 without gaps.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse import csr_array, issparse
from scipy.special import expit, softmax
from sklearn import config_context
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier
from sklearn.utils import gen_batches
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from .groups import at_most

TREES, FEWEST_TREES, RANDOM_TREES = 50, 6, 20
SPLIT_WORK = 600
"""The features tried times the classes, past which the forest shrinks: its trees grow dear, and tell little."""
TREE_WORK = 200_000
"""The most rows times features tried that one tree takes. Each tree then draws its own rows."""

Kernel = tuple[Callable[[np.ndarray], np.ndarray], float]
"""A function of the squared distance over its mean, and a ridge."""
SMOOTH: Kernel = (lambda d: np.exp(-d), 0.03)
MEDIUM: Kernel = (lambda d: np.exp(-2 * d), 0.3)
LOCAL: Kernel = (lambda d: np.exp(-8 * d), 0.3)
LAPLACE: Kernel = (lambda d: np.exp(-np.sqrt(d)), 0.1)


def quietly() -> Any:
    """A context in which models warn of nothing, such as iterations cut short or classes of one row.

    scikit-learn swaps the filters of warnings as it fits, which on several threads can lose them. So warnings are
    also recorded, and the caller's filters come back at the end.
    """
    return warnings.catch_warnings(record=True, action="ignore")


def trees(inputs: Any, labels: np.ndarray, rng: np.random.Generator) -> Iterator[Any]:
    """Extremely randomised trees (Geurts et al.), one at a time: with many classes a forest is too large to keep."""
    n, width = inputs.shape
    tried = max(1, round(min(width / 3, 3 * np.sqrt(width))))
    work = tried * inputs.size / (n * width)
    inputs, state = inputs.tocsc() if issparse(inputs) else inputs, np.random.RandomState(rng.integers(2**31))
    for _ in range(int(np.clip(TREES * SPLIT_WORK / (work * (labels.max() + 1) + 1), FEWEST_TREES, TREES))):
        weights = np.zeros(n)
        weights[at_most(np.arange(n), max(TREE_WORK / max(work, 5), 3000), rng)] = 1
        tree = ExtraTreeClassifier(max_features=tried, min_samples_leaf=2, random_state=state)
        with config_context(assume_finite=True, skip_parameter_validation=True):
            tree.fit(inputs, labels, weights, check_input=False)
        yield tree


def forest(inputs: Any, labels: np.ndarray, queries: Any, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The trees' mean probabilities, and each coordinate's share of their decrease in impurity."""
    total, importance = np.zeros((queries.shape[0], labels.max() + 1)), np.zeros(inputs.shape[1])
    for tree in trees(inputs, labels, rng):
        total += tree.tree_.predict(queries)
        importance += tree.tree_.compute_feature_importances()
    return total / total.sum(axis=1, keepdims=True), np.maximum(importance, 0) / (importance.sum() or 1)


def random_forest(inputs: np.ndarray, labels: np.ndarray, queries: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Breiman's, with half the rows for each tree. Its splits find thresholds that random ones blur."""
    total, state = np.zeros((len(queries), labels.max() + 1)), np.random.RandomState(rng.integers(2**31))
    for _ in range(RANDOM_TREES):
        tree = DecisionTreeClassifier(max_features="sqrt", min_samples_leaf=3, random_state=state)
        with config_context(assume_finite=True, skip_parameter_validation=True):
            tree.fit(inputs, labels, rng.permutation(len(labels)) % 2, check_input=False)
        total += tree.tree_.predict(queries)
    return total / RANDOM_TREES


def naive_bayes(inputs: np.ndarray, labels: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Gaussian, with smoothed variances. Features are seldom independent, so their evidence is tempered."""
    sizes, inputs, queries = np.bincount(labels), inputs.astype(float), queries.astype(float)
    means = class_sums(inputs, labels) / sizes[:, None]
    variances = class_sums((inputs - means[labels]) ** 2, labels) / sizes[:, None] + 0.1 * inputs.var(axis=0) + 1e-6
    squares = queries**2 @ (1 / variances).T - 2 * queries @ (means / variances).T
    deviance = squares + np.sum(means**2 / variances + np.log(variances), axis=1)
    return softmax(np.log(sizes) - deviance / (2 * np.sqrt(inputs.shape[1])), axis=1)


def logistic(inputs: Any, labels: np.ndarray, queries: Any) -> np.ndarray:
    model = LogisticRegression(C=20, max_iter=60, tol=3e-4)
    return model.fit(inputs, labels).predict_proba(queries)


def discriminant(inputs: np.ndarray, labels: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Linear discriminant analysis, which needs one pass where logistic regression needs many.

    scikit-learn's keeps a covariance for each class on the way, and refuses classes of one row.
    """
    sizes, width = np.bincount(labels), inputs.shape[1]
    means = class_sums(inputs, labels) / sizes[:, None]
    within = inputs - means.astype(np.float32)[labels]
    covariance = (within.T @ within).astype(float) / len(labels)
    covariance = 0.95 * covariance + (0.05 * np.trace(covariance) / width + 1e-6) * np.eye(width)
    slopes = cho_solve(cho_factor(covariance), means.T)
    return softmax(queries @ slopes - np.sum(means.T * slopes, axis=0) / 2 + np.log(sizes), axis=1)


def class_sums(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(classes, width)."""
    return csr_array((np.ones(len(labels), points.dtype), (labels, np.arange(len(labels))))) @ points


def boosting(inputs: np.ndarray, labels: np.ndarray, queries: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    model = HistGradientBoostingClassifier(
        max_iter=30,
        learning_rate=0.2,
        max_leaf_nodes=12 if len(labels) < 10_000 else 48,
        min_samples_leaf=10,
        l2_regularization=1.0,
        max_features=0.5,
        max_bins=63,
        early_stopping=False,
        random_state=rng.integers(2**31),
    )
    return model.fit(inputs, labels).predict_proba(queries)


def support_vectors(inputs: Any, labels: np.ndarray, queries: Any) -> np.ndarray:
    """Each class's least margin against any other under an SVM with little slack, squeezed into 0 to 1.

    Least squares blur a thin class that lies between two others, and margins do not.
    """
    model = SVC(C=50, kernel="precomputed", decision_function_shape="ovo", tol=0.03, max_iter=10 * len(labels))
    model.fit(rbf_kernel(inputs, gamma=0.5), labels)
    classes, parts = labels.max() + 1, []
    first, second = np.triu_indices(classes, 1)
    for batch in gen_batches(queries.shape[0], 2048):
        margins = model.decision_function(rbf_kernel(queries[batch], inputs, gamma=0.5))
        duels = np.full((len(margins), classes, classes), np.inf)
        duels[:, first, second] = -margins[:, None] if classes == 2 else margins
        duels[:, second, first] = -duels[:, first, second]
        parts.append(expit(2 * duels.min(axis=2)))
    return np.concatenate(parts)


def kernel_ridge(inputs: Any, labels: np.ndarray, queries: Any, kernels: list[Kernel]) -> list[np.ndarray]:
    """For each kernel, ridge regression on the classes' indicators. The scores are near 0 and 1, but unbounded."""
    targets = np.eye(labels.max() + 1, dtype=np.float32)[labels]
    mean, norms = targets.mean(axis=0), row_norms(inputs, squared=True)

    def squared_distances(points: Any) -> np.ndarray:
        squares = safe_sparse_dot(-2 * points, inputs.T, dense_output=True)
        squares += norms
        squares += row_norms(points, squared=True)[:, None]
        return np.maximum(squares, 0, out=squares)

    among = squared_distances(inputs)
    unit = max(among.mean(), np.float32(1e-12))
    among /= unit
    coefficients = []
    for kernel, ridge in kernels:
        gram = kernel(among)
        gram += 1e-6  # keeps the factor clear of subnormal numbers, which are slow
        np.fill_diagonal(gram, 1 + ridge)
        factor = cho_factor(gram.T, overwrite_a=True, check_finite=False)
        coefficients.append(cho_solve(factor, targets - mean, check_finite=False))
    parts = []
    for batch in gen_batches(queries.shape[0], 2048):
        squares = squared_distances(queries[batch]) / unit
        parts.append([kernel(squares) @ each + mean for (kernel, _), each in zip(kernels, coefficients)])
    return list(np.concatenate(parts, axis=1))
