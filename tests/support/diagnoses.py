"""What the tests of `diagnose` share."""

from gpucomplexity.diagnosis.columns import read_input, read_test_input
from gpucomplexity.diagnosis.features import Features
from gpucomplexity.diagnosis.problem import Problem, tasks_of
from gpucomplexity.diagnosis.running import DiagnosisRunner
from gpucomplexity.options import Cleaning, Resources, Settings


def finding(d, topic):
    """The sentences of a diagnosis's first finding on a topic, or None."""
    return next((str(one) for one in d.details if one.topic == topic), None)


def problem_of(X, y, task="classification", backend="numpy", X_test=None):
    """What `diagnose` would cross-validate. Its rows are sorted; `problem.features.position` leads back to X."""
    table = read_input(X, y, Cleaning(), task=task)
    test = None if X_test is None else read_test_input(X_test, table)
    features = Features(table, test, Settings(), DiagnosisRunner(Resources(backend=backend, progress=False)))
    return Problem.of(features, tasks_of(features)[0])
