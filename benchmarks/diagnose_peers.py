"""What `diagnose` is compared with: seven cross-validated models, and cleanlab on the first three."""

import contextlib
import time
import warnings

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.svm import SVC

MODELS = {
    "logistic": LogisticRegression(max_iter=200),
    "forest": RandomForestClassifier(100, random_state=0),
    "boosting": HistGradientBoostingClassifier(random_state=0),
    "extra trees": ExtraTreesClassifier(200, random_state=0),
    **{f"svm {C}": SVC(C=C) for C in (1, 10, 100)},
}
CLEANLABS = ("logistic", "forest", "boosting")


def held_out(name, Z, y):
    """A model's five-fold probabilities, or its votes, and the CPU seconds that they took."""
    start, model, folds = time.process_time(), MODELS[name], StratifiedKFold(5, shuffle=True, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        if hasattr(model, "predict_proba"):
            found = cross_val_predict(model, Z, y, cv=folds, method="predict_proba")
        else:
            found = np.eye(y.max() + 1)[cross_val_predict(model, Z, y, cv=folds)]
    return found, time.process_time() - start


def cleanlab_scores(probabilities, y, wrong):
    """The average precision of cleanlab's ranking, and the F1 of the rows that it flags."""
    from cleanlab.filter import find_label_issues
    from cleanlab.rank import get_label_quality_scores

    with warnings.catch_warnings(action="ignore"):
        flagged = find_label_issues(y, probabilities, n_jobs=1)
    return average_precision_score(wrong, -get_label_quality_scores(y, probabilities)), f1_score(wrong, flagged)


def datalab(X, y):
    """Cross-validated logistic regression and then all of Datalab's checks: the probabilities, and the CPU seconds."""
    from cleanlab import Datalab

    start, probabilities = time.process_time(), held_out("logistic", X, y)[0]
    with contextlib.redirect_stdout(None):
        Datalab({"label": y}, label_name="label", verbosity=0).find_issues(pred_probs=probabilities, features=X)
    return probabilities, time.process_time() - start
