"""A diagnosis in sentences. Each rule gives a finding and its weight, which is about the error at stake."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import bdtrc

from ..data.validation.names import counted, listed, shown
from .evidence import Evidence, nearest_neighbour_errors
from .folds import wilson
from .leaks import LEAK
from .result import Diagnosis, Finding
from .rows import FEWEST_EXAMPLES
from .shift import has_more_outliers, usual_outliers

Weighed = Iterator[tuple[float, Finding]]

VERDICT = 1.0
"""The verdict's weight. Only what makes its figure misleading weighs more."""
POINT = 0.01
"""A difference in error that is worth a remark."""
OVERLAP = 0.15
"""With more error than this beside the wrong labels, they cannot be told well from hard rows."""
MODELS = {
    "forest": "a forest",
    "naive Bayes": "naive Bayes",
    "linear": "a linear model",
    "boosting": "gradient boosting",
    "kernel": "a kernel method, such as an SVM",
    "neighbours": "nearest neighbours",
    "weighted neighbours": "nearest neighbours on the important features",
    "yours": "your own model",
}


def findings(d: Diagnosis, evidence: Evidence) -> tuple[Finding, ...]:
    """All that applies, the weightiest first."""
    rules = [_verdict, _leaks, _test_set, _copies_and_groups, _few_originals, _idle_features, _outliers]
    if evidence.outcome.is_learnable:
        rules += [_wrong_labels, _more_rows, _small_classes, _confused_classes, _overlap, _kind_of_model]
    found = [weighed for rule in rules for weighed in rule(d, evidence)]
    return tuple(finding for _, finding in sorted(found, key=lambda weighed: -weighed[0]))


def percent(share: float) -> str:
    return f"{share:.1%}" if share < 0.0995 else f"{share:.0%}"


def _verdict(d: Diagnosis, evidence: Evidence) -> Weighed:
    low, high = d.error_interval
    rows = "new groups" if evidence.has_groups else "new rows"
    figures = f"(95% interval {low:.1%} to {high:.1%}); always naming the largest class gives {d.baseline_error:.1%}."
    if not evidence.outcome.is_learnable:
        units = evidence.trial.units.count
        step = "Check that the labels line up with the rows, then look for other features"
        step += f", or for more than these {units:,} independent examples." if units < 200 else "."
        told = f"No model tried did clearly better than chance: on {rows} they err on {d.error:.1%} {figures}"
        yield 10, Finding("verdict", "There is nothing to learn from these features, as far as we can see.", told, step)
        return
    if d.features["leaks"].any():
        step = "Do not rely on that until the possible leak is explained."
    elif high < d.baseline_error or d.error < d.baseline_error / 2:
        step = f"Aim for {1 - d.error:.1%} accuracy with your own model"
        step += f", and check for a leak if it scores far above {1 - low:.0%}." if low > 3 * POINT else "."
    else:
        step = "The features do carry a signal, so judge models by their ranking or balanced error, not by accuracy."
    told = f"A pool of models reached {d.error:.1%} on held-out rows {figures}"
    size = f"about {percent(d.error)}" if d.error >= 0.001 else f"under {percent(max(high, 0.001))}"
    yield VERDICT, Finding("verdict", f"Expect an error of {size} on {rows}.", told, step)


def _leaks(d: Diagnosis, evidence: Evidence) -> Weighed:
    if not (leaking := d.features[d.features["leaks"]]).empty:
        one, without = len(leaking) == 1, evidence.error_without_leaks
        told = f"{'It' if one else 'Each'} alone errs on {percent(leaking['error_alone'].max())} of held-out rows"
        if leaking["error_alone"].max() > 2 * LEAK * d.baseline_error:
            told += ", nearly all where it has a gap or one value that may stand for a gap"
        told += "." if without is None else f"; without {'it' if one else 'them'} the error is {percent(without)}."
        headline = f"{listed(leaking.index)} {'gives' if one else 'give'} the label away, and may be a leak."
        step = "Drop any column that is only known once the label is, and diagnose again."
        yield 3, Finding("leak", headline, told, step)
    errors = d.models["error"]
    if "yours" in errors and errors["yours"] < errors.drop("yours").min() / 4 - POINT:
        told = f"They err on {percent(errors['yours'])}, far below every model tried here, and the figures use them."
        step = "Check that each row's come from a model that saw neither it nor its copies or group."
        yield 2, Finding("probabilities", "Your probabilities may not be held out.", told, step)


def _test_set(d: Diagnosis, evidence: Evidence) -> Weighed:
    if d.test_rows is None:
        return
    rows, wrong = d.test_rows[d.test_rows["nearest"].notna()], evidence.test_wrong
    is_worse = wrong is not None and wilson(wrong.mean(), len(wrong))[0] > d.error_interval[1]
    usual = usual_outliers(evidence.trial.space, evidence.trial.copies, rows["outlier"].to_numpy(bool))
    yield from leak_and_shift(d, evidence.trial.copies.by_chance, usual, is_worse)
    if len(new := rows["label"][rows["label"].notna() & rows["p_wrong"].isna()]):
        headline = f"The test set has classes that training lacks: {listed(new.unique().tolist(), 3)}."
        told = f"No model can get their {counted(len(new), 'row')} right."
        yield len(new) / len(rows), Finding("new classes", headline, told, "Check their spelling, or add examples.")


def leak_and_shift(d: Any, by_chance: bool, usual: float, is_worse: bool) -> Weighed:
    """For any task's diagnosis with test rows. `usual` is as `usual_outliers` gives it."""
    rows, found = d.test_rows[d.test_rows["nearest"].notna()], False
    copied = int(rows["duplicate_of"].notna().sum())
    if copied and not by_chance:
        headline = f"The test set leaks: {copied:,} of its {counted(len(rows), 'row')} have a copy in training."
        told = "A model can get those right from memory."
        told += "" if d.test_error is None else f" On the others the error is {percent(d.test_error)}."
        step = "Score only the test rows that have no duplicate_of, or split again with copies on one side."
        share = copied / len(rows)
        yield VERDICT * (share > POINT) + share, Finding("test leak", headline, told, step)
        found = True
    signs, outliers = [], rows["outlier"].mean()
    if is_worse:
        signs.append(f"Its error is {percent(d.test_error)}, against {percent(d.error)} on held-out training rows.")
    if has_more_outliers(rows["outlier"].to_numpy(bool), usual):
        signs.append(f"{percent(outliers)} of its rows are outliers, against {percent(usual)} in training.")
    if signs:
        step = "Train on rows like the test set's; if it holds new subjects or sites, diagnose with those as groups."
        yield VERDICT + POINT, Finding("shift", "The test set differs from the training rows.", " ".join(signs), step)
    elif not found:
        told = "Its rows repeat training rows only by chance" if copied else "None of its rows copies a training row"
        told += "." if d.test_error is None else f", and its error is {percent(d.test_error)}."
        yield POINT, Finding("test", "The test set shows no leak and no shift.", told, "Keep it for the final score.")


def _copies_and_groups(d: Diagnosis, evidence: Evidence) -> Weighed:
    trial, n = evidence.trial, d.info.n_rows
    repeats = int(d.rows["duplicate_of"].notna().sum())
    pairs = np.unique(trial.copies.family * trial.panel.n_classes + trial.labels) // trial.panel.n_classes
    disputed = int((np.bincount(pairs) > 1).sum())
    conflicts = f" In {counted(disputed, 'set')} of them the labels disagree." if disputed else ""
    has_copies = repeats and not trial.copies.by_chance
    gap, hidden = 0.0, ""
    if evidence.has_groups or (has_copies and repeats > POINT * n):
        flattered, honest = nearest_neighbour_errors(trial)
        if (gap := honest - flattered) > POINT:
            hidden = f"In plain random folds the nearest neighbour seems to err on {percent(flattered)}; "
            hidden += f"the truth is {percent(honest)}. "
    if evidence.has_groups and hidden:
        told = f"{hidden}Every figure here holds out whole groups, of which there are {trial.units.count:,}."
        step = "Split by group in your own validation, as GroupKFold does."
        yield gap, Finding("groups", "Rows of one group give each other away.", told, step)
    if has_copies:
        kind = "a copy or near copy" if repeats > n - len(trial.space.first) else "a copy"
        headline = f"{counted(repeats, 'row')} ({percent(repeats / n)}) {_are(repeats)} {kind} of an earlier row."
        told = f"{'' if evidence.has_groups else hidden}Every figure here keeps copies in one fold.{conflicts}"
        step = "Remove the rows that have a duplicate_of before you split, and oversample only after."
        yield max(repeats / n / 10, 0 if evidence.has_groups else gap), Finding("copies", headline, told, step)
    elif repeats > POINT * n:
        headline = f"The features are coarse: {percent(repeats / n)} of rows repeat an earlier one."
        told = f"Chance explains that, so repeats count as evidence.{conflicts}"
        step = "Keep them; only further features can tell such rows apart."
        yield 0.001, Finding("repeats", headline, told, step)


def _few_originals(d: Diagnosis, evidence: Evidence) -> Weighed:
    """Near copies of a few rows cannot be told from a class that lies in a few tight clusters."""
    trial, classes = evidence.trial, d.confusion.index
    originals = np.bincount(trial.labels[trial.copies.distinct(trial.labels)[0]])
    unique = np.bincount(trial.labels[trial.space.first], minlength=len(classes))
    if (few := (originals < FEWEST_EXAMPLES) & (unique >= 2 * originals)).any():
        one, most = few.sum() == 1, counted(int(originals[few].max()), "row")
        headline = f"Class {listed(classes[few], 3)} is" if one else f"Classes {listed(classes[few], 3)} are each"
        headline += f" near copies of {'' if one else 'at most '}{most}."
        told = "They are held out as copies, which is the safe reading. If they are separate observations that lie "
        told += "this close together, the error on them is lower than it is here."
        step = "If they were oversampled, collect more originals."
        share = float(few[trial.labels].mean())
        yield VERDICT * (share > d.error / 2 > 0) + share, Finding("few originals", headline, told, step)


def _are(count: int) -> str:
    return "is" if count == 1 else "are"


def _wrong_labels(d: Diagnosis, evidence: Evidence) -> Weighed:
    if (suspects := d.suspects).empty:
        told = "No row's label is clearly contradicted by the rest of the table."
        if d.error > OVERLAP or not evidence.outcome.is_recognised.all():
            told += " Where classes overlap this much, wrong labels can hide among the hard rows."
        step = "To audit some all the same, start from the highest p_wrong."
        yield 0, Finding("labels", "No label stands out as wrong.", told, step)
        return
    pairs = suspects.reset_index(drop=True).groupby(["label", "suggested_label"], sort=False).size()
    (given, meant), most = pairs.idxmax(), pairs.max()
    told = f"{counted(len(suspects), 'row')} {_are(len(suspects))} suspect"
    told += f", of which about {suspects['p_wrong'].sum():,.0f} should prove wrong" if len(suspects) > 4 else ""
    told += (
        f"; {most:,} are labelled {shown(given)} but look like {shown(meant)}."
        if most > 2 + len(suspects) / 10
        else "."
    )
    headline, weight = f"About {percent(d.noise_rate)} of the labels look wrong.", d.noise_rate
    if d.error - d.noise_rate > OVERLAP:
        headline, weight = f"Some labels may be wrong, perhaps {percent(d.noise_rate)}.", weight / 2
        told += " That is a rough figure: where classes overlap, a hard row looks like a wrong one."
    elif d.noise_rate > POINT:
        told += " The error counts wrong labels as mistakes, so mending them lowers it."
    step = "Check the suspects at their source, from the highest p_wrong down."
    yield weight, Finding("labels", headline, told, step)


def _more_rows(d: Diagnosis, evidence: Evidence) -> Weighed:
    if np.isnan(gain := d.gain_from_doubling):
        return
    rows, errors = d.learning_curve["rows"].tolist()[-3:], d.learning_curve["error"].tolist()[-3:]
    told = f"From {rows[0]:,} to {rows[-1]:,} training rows the error went from {errors[0]:.1%} to {errors[-1]:.1%}"
    told += "; by the trend of the Brier score, twice the rows should take off "
    if gain > POINT:
        told += f"about {100 * gain:.1f} points."
        yield gain, Finding("rows", "More rows would help.", told, "Label more of the same kind.")
    elif d.error > POINT:
        told += "under a point."
        yield gain, Finding("rows", "More rows would help little.", told, "Spend the effort on features and labels.")


def _small_classes(d: Diagnosis, evidence: Evidence) -> Weighed:
    outcome = evidence.outcome
    errors, shares = outcome.class_errors(outcome.predicted), outcome.shares
    missed = np.flatnonzero((shares < shares.max() / 3) & (errors > 2 * d.error) & (errors > 0.1))
    if len(missed) and d.balanced_error > d.error + 2 * POINT:
        worst = missed[np.argmax(errors[missed] * np.sqrt(shares[missed]))]
        name = shown(d.confusion.index[worst])
        evened = outcome.class_errors((outcome.probabilities / shares).argmax(axis=1)).mean()
        told = f"Class {name} has {percent(shares[worst])} of the rows, and {percent(errors[worst])} are missed. "
        told += f"The mean error over classes is {percent(d.balanced_error)}"
        helps = evened < d.balanced_error - POINT
        told += f", or {percent(evened)} when classes are weighted equally." if helps else "."
        step = f"{'Weight the classes, and collect' if helps else 'Collect'} more rows of the small ones."
        headline = f"The small class{'es are' if len(missed) > 1 else ' is'} often missed, which the error hides."
        yield d.balanced_error - d.error, Finding("imbalance", headline, told, step)


def _confused_classes(d: Diagnosis, evidence: Evidence) -> Weighed:
    counts = d.confusion.to_numpy()
    mistakes = np.triu(counts + counts.T, 1)
    a, b = np.unravel_index(mistakes.argmax(), mistakes.shape)
    pairs = len(counts) * (len(counts) - 1) / 2
    by_chance = pairs * bdtrc(mistakes[a, b] - 1, mistakes.sum(), 1 / pairs)
    if pairs > 1 and mistakes[a, b] >= max(5, 2 * POINT * mistakes.sum()) and by_chance < POINT:
        headline = f"Classes {shown(d.confusion.index[a])} and {shown(d.confusion.index[b])} are confused most."
        told = f"They account for {mistakes[a, b]:,} of the {mistakes.sum():,} errors, "
        told += f"which is {percent(mistakes[a, b] / counts[[a, b]].sum())} of their rows."
        step = "Look for a feature that separates them, or merge them if the difference does not matter."
        yield mistakes[a, b] / counts.sum() / 2, Finding("confusion", headline, told, step)


def _overlap(d: Diagnosis, evidence: Evidence) -> Weighed:
    """The error that neither wrong labels nor too few rows explain. The measures know nothing of groups."""
    left = d.error - d.noise_rate - 3 * np.nan_to_num(d.gain_from_doubling)
    if left > max(5 * POINT, d.baseline_error / 5) and not evidence.has_groups:
        (kdn, kdn_shuffled), (f1, f1_shuffled) = d.complexity.loc[["kdn", "f1"]].to_numpy()
        told = f"{percent(kdn)} of a row's neighbours have another label (kdn; {percent(kdn_shuffled)} if shuffled), "
        told += f"and the best single feature scores {f1:.2f} (f1; {f1_shuffled:.2f} if shuffled)."
        step = "New features are likelier to help than another model."
        yield left / 2, Finding("overlap", "The classes overlap in these features.", told, step)


def _kind_of_model(d: Diagnosis, evidence: Evidence) -> Weighed:
    errors = d.models["error"]
    best, gap = errors.index[0], errors["linear"] - d.error
    if d.features["leaks"].any():
        return
    if gap <= min(POINT, max(d.error / 4, POINT / 4)):
        told = f"It errs on {errors['linear']:.1%}, against {d.error:.1%} for the pool."
        yield POINT / 2, Finding("model", "A linear model is enough.", told, "Start with logistic regression.")
    elif best != "linear" and errors["linear"] > errors[best] + max(POINT, 5 / d.info.n_rows):
        told = f"It errs on {errors['linear']:.1%}, against {errors[best]:.1%} for the best kind tried."
        yield gap / 4, Finding("model", "A linear model falls short.", told, f"Start with {MODELS[best]}.")
    plain, weighted = errors["neighbours"], errors["weighted neighbours"]
    if plain > max(1.25 * weighted, weighted + 3 * POINT):
        leading = d.features["importance"].nlargest(3).index
        told = f"Neighbours err on {percent(plain)}, but on {percent(weighted)} with features weighted by importance, "
        told += f"which {listed(leading)} lead."
        step = "Select features before any method that uses distances, as ComplexityFeatureSelector does."
        yield (plain - weighted) / 10, Finding("features", "Weak features drown out the useful ones.", told, step)


def _idle_features(d: Diagnosis, evidence: Evidence) -> Weighed:
    constant, copies = d.features.index[d.features["constant"]], d.features["copy_of"].dropna()
    parts = [f"Constant: {listed(constant, 3)}."] if len(constant) else []
    if len(copies):
        more = f", and {len(copies) - 1:,} more repeat others" if len(copies) > 1 else ""
        parts.append(f"{shown(copies.index[0])} repeats {shown(copies.iloc[0])}{more}.")
    if count := len(constant) + len(copies):
        headline = f"{counted(count, 'feature')} {_are(count)} redundant."
        yield 0.002, Finding("redundant", headline, " ".join(parts), f"Drop {'it' if count == 1 else 'them'}.")


def _outliers(d: Diagnosis, evidence: Evidence) -> Weighed:
    if count := int(d.rows["outlier"].sum()):
        distance = d.rows["distance"].to_numpy()
        farthest = np.argmax(np.where(d.rows["outlier"], distance, -1))
        usual = np.median(evidence.trial.space.nearest_unique.distance[:, 0])
        if distance[farthest] > 3 * usual > 0:
            headline = f"{counted(count, 'row')} {_are(count)} far from all others."
            told = f"Row {shown(d.rows.index[farthest])} is {distance[farthest] / usual:,.0f} times as far from its "
            told += "nearest as is usual."
            yield 0.003, Finding("outliers", headline, told, "Check the outliers for faults of entry or of units.")
