"""The stage "network": whether the views and their clusters help a neural network, or another classifier.

All that feeds it is fitted on its training rows.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from gpucomplexity_backends import Array, Backend, to_host
from gpucomplexity_backends.quiet import ignoring, raising

from ..errors import InputError
from ..options import Settings
from .plan import MIN_ROWS
from .views import cluster_all

TEST_SHARE = 0.3
NETWORK = {"hidden_layer_sizes": (15,), "activation": "logistic", "learning_rate_init": 0.01, "max_iter": 500}
"""With scikit-learn's step of 0.001, logistic units are still far from settled after its 200 epochs."""
PROCESS_ROWS = 2000
"""From so many training rows on, the networks take several times as long as processes take to start."""
CLUSTERS_ALONE, WITH_CLUSTERS = "clusters", "original + clusters"

Split = tuple[np.ndarray, np.ndarray]
"""The training and the test rows."""


def split(labels: np.ndarray, seed: int) -> Split:
    """A stratified split. Each class gives its share, and keeps a row to train on."""
    order = np.random.default_rng(seed).permutation(len(labels))
    order = order[np.argsort(labels[order], kind="stable")]
    sizes = np.bincount(labels)
    place = np.arange(len(labels)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    is_test = place < np.repeat(np.floor(TEST_SHARE * sizes + 0.5), sizes)
    if not is_test.any() or np.count_nonzero(~is_test) < MIN_ROWS:
        raise InputError(
            f"{len(labels)} rows in {len(sizes)} classes are too few to split; leave out the stage 'network'"
        )
    return np.sort(order[~is_test]), np.sort(order[is_test])


def checked_classifier(classifier: Any, seed: int) -> Any:
    """An unfitted copy of the classifier, by default the neural network, in which whatever had no seed has ours."""
    from sklearn.base import clone, is_classifier
    from sklearn.neural_network import MLPClassifier

    if classifier is None:
        classifier = MLPClassifier(**NETWORK)
    if isinstance(classifier, type) or not hasattr(classifier, "__sklearn_tags__") or not is_classifier(classifier):
        raise InputError(f"classifier is {classifier!r}; pass a scikit-learn classifier such as LogisticRegression()")
    copy = clone(classifier)
    unseeded = [name for name, value in copy.get_params().items() if name.endswith("random_state") and value is None]
    return copy.set_params(**dict.fromkeys(unseeded, seed % 2**32))


def targets(classes: tuple[Any, ...], codes: np.ndarray) -> np.ndarray:
    """The labels themselves if scikit-learn takes them, since a setting such as `class_weight` names them."""
    if all(isinstance(label, str) or _is_whole(label) for label in classes):
        labels = np.array(classes)
        if labels.dtype.kind in "biufU" and tuple(labels.tolist()) == classes:
            return labels[codes]
    return codes


def _is_whole(label: Any) -> bool:
    return isinstance(label, int | float) and abs(label) < 2**53 and label % 1 == 0


def inputs_of(
    backend: Backend, views: Mapping[str, Array], train: Array, settings: Settings, advance: Callable[[int], None]
) -> dict[str, np.ndarray]:
    """Each of the classifier's inputs, given all rows' views under reductions that were fitted on the `train` rows."""
    known = {name: backend.xp.take(view, train, axis=0) for name, view in views.items()}
    clusterings = cluster_all(backend, known, (), settings, advance)
    members = np.hstack([part for name in views for part in clusterings[name].memberships(backend, views[name])])
    inputs = {name: to_host(view) for name, view in views.items()}
    return inputs | {CLUSTERS_ALONE: members, WITH_CLUSTERS: np.hstack([inputs["original"], members])}


def evaluate_all(
    classifier: Any, inputs: Mapping[str, np.ndarray], labels: np.ndarray, parts: Split, cores: int
) -> Iterator[tuple[str, dict[str, float]]]:
    """The scores on each input, the widest first.

    The network spends its time in Python, so only processes can share it among cores. Other classifiers
    stay in this process, with whatever threads they ask for.
    """
    from sklearn.neural_network import MLPClassifier
    from sklearn.utils.parallel import Parallel, delayed

    shared = type(classifier) is MLPClassifier and len(parts[0]) >= PROCESS_ROWS
    names = sorted(inputs, key=lambda name: -inputs[name].shape[1])
    pool = Parallel(min(cores, len(names)) if shared else 1, return_as="generator", max_nbytes=None)
    return zip(names, pool(delayed(_evaluate)(classifier, inputs[name], labels, *parts) for name in names), strict=True)


def _evaluate(classifier: Any, inputs: np.ndarray, labels: np.ndarray, train: np.ndarray, test: np.ndarray) -> dict:
    """Fit a copy of the classifier on the `train` rows, and score it on both parts."""
    from sklearn.base import clone
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.metrics import log_loss

    model, began = clone(classifier), time.perf_counter()
    with (
        # The table gives the epochs, and so shows whether the network used all it had.
        ignoring(ConvergenceWarning, message="Stochastic Optimizer"),
        # The network takes Ctrl-C for a request to stop training, and would go on to the next.
        raising(UserWarning, message="Training interrupted by user"),
    ):
        try:
            model.fit(inputs[train], labels[train])
        except UserWarning as warning:
            if isinstance(warning.__context__, KeyboardInterrupt):
                raise warning.__context__ from None
            raise
    seconds = time.perf_counter() - began
    losses, accuracies = {}, {}
    for part, rows in (("train", train), ("test", test)):
        losses[f"{part} loss"] = np.nan
        if hasattr(model, "predict_proba"):
            losses[f"{part} loss"] = log_loss(labels[rows], model.predict_proba(inputs[rows]), labels=model.classes_)
        accuracies[f"{part} accuracy"] = np.mean(model.predict(inputs[rows]) == labels[rows])
    epochs = getattr(model[-1] if hasattr(model, "steps") else model, "n_iter_", None)
    epochs = np.nan if epochs is None else int(np.max(epochs))
    return {"inputs": inputs.shape[1], **losses, **accuracies, "epochs": epochs, "seconds": seconds}
