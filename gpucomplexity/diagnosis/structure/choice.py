"""The split that a diagnosis rests on: the declared one, or else one that is clearly harder than random folds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...errors import InputError
from .. import intervals
from ..crossval import CrossValidation, cross_validate, refittable_part
from ..duplicates import earliest
from ..groups import Groups, codes_of
from ..learners import Learner
from ..problem import Problem
from ..splits import Folds, Split, custom_folds, default_fold_count, folds_of_rows, forward_folds, random_folds
from ..tasks import Classification
from ..timing import fit_seconds
from .file_order import blocks_of, file_order
from .hidden_groups import has_one_target_each, hidden_groups
from .interpolation import interpolated_rows
from .screen import LOSS_FLOOR, MIN_RISE, MIN_RISE_BY_TIME, screen
from .times import Time, likeliest_time

MIN_ROWS = 40
"""With fewer, no split can be clearly harder than another."""
MIN_PERIODS = 20
"""With fewer distinct times, intervals count rows and not periods."""
SMALL_CLASS_ROWS = 100
"""Folds of groups share classes unevenly. If those are smaller on average, that alone can make the folds harder."""
MIN_BLOCKS_GAP = 0.01
"""The order of the file names no cause, so it leads only if it adds a point to the error."""


@dataclass(frozen=True)
class Declared:
    """What the caller said of the split."""

    cv: int | list[Split] | None = None
    groups: str | None = None
    """If the problem's groups are the caller's, what can follow "a new"."""
    time: Time | None = None


class Proposal(NamedTuple):
    """A split, with the problem whose groups are its independent observations."""

    problem: Problem
    folds: Folds
    cause: str | None = None
    """For groups, what can follow "a new". For a forward split, the columns of the time, unless it is the order."""
    is_guess: bool = False
    """Whether it may not be what the table's owner wants. Its figure then comes second."""


class EvaluatedSplit(NamedTuple):
    """A proposal that was cross-validated."""

    proposal: Proposal
    validation: CrossValidation
    is_harder: bool = False
    """Than random folds."""

    @property
    def name(self) -> str:
        return self.validation.folds.name


@dataclass(frozen=True, eq=False)
class SplitChoice:
    """The splits that were run, and the one that counts."""

    trials: dict[str, EvaluatedSplit]
    """By name, starting with "random"."""
    chosen: EvaluatedSplit
    is_found: bool
    """Whether it is neither random nor the caller's."""
    synthetic: np.ndarray
    """(rows,): which rows are interpolated."""
    declared: Declared

    @property
    def random(self) -> CrossValidation:
        return self.trials["random"].validation

    @property
    def second(self) -> EvaluatedSplit | None:
        """The hardest of the guesses."""
        guesses = [each for each in self.trials.values() if each.is_harder and each.proposal.is_guess]
        return max(guesses, key=lambda each: _loss(each.validation), default=None)


def choose_split(problem: Problem, learners: Sequence[Learner], declared: Declared) -> SplitChoice:
    """Cross-validate on random folds, on the caller's splits, and on any that the screen clearly finds."""
    n_splits = declared.cv if isinstance(declared.cv, int) else default_fold_count(problem.features.n_rows)
    synthetic = interpolated_rows(problem)
    if isinstance(problem.task, Classification):
        problem = replace(problem, task=problem.task.with_rare_class_of(~synthetic))
    own = list(_declared_splits(problem, declared, n_splits))
    for proposal in own:
        if not _tests_several_targets(proposal):
            argument = "cv" if proposal.folds.name == "custom" else "time"
            raise InputError(
                f"the rows that {argument} holds out all have the same target, so no score would mean anything; "
                "check that it does not merely follow the target",
                argument=argument,
            )
    plain = _grouped(problem, problem.groups.duplicate_set, n_splits, "random")
    found = [] if own or declared.cv is not None else list(found_splits(problem, synthetic, n_splits))
    for proposal in [*own, *found]:
        training_rows = [len(split.train) for split in proposal.folds.splits]
        problem.schedule.plan_more(fit_seconds(problem.features, problem.task, learners, training_rows))
    random = cross_validate(plain.problem, learners, plain.folds)
    trials = {"random": EvaluatedSplit(plain, random)}
    if not own and declared.cv is None:
        # The caller's probabilities are not out of fold for a split that the caller did not know of.
        random = refittable_part(plain.problem, random)
        learners = random.learners

    def run(proposal: Proposal, is_screened: bool) -> None:
        validation = cross_validate(proposal.problem, learners, proposal.folds)
        is_harder = _is_harder(validation, random) and (is_screened or _is_beyond_chance(proposal, validation, random))
        if is_harder and not is_screened and proposal.folds.name == "groups" and _has_small_classes(problem):
            control = cross_validate(proposal.problem, learners, _shuffled_within_classes(proposal))
            is_harder = _is_harder(validation, control) and _is_beyond_chance(proposal, validation, control)
        if proposal.folds.name == "blocks" and validation.error - random.error < MIN_BLOCKS_GAP:
            proposal = proposal._replace(is_guess=True)
        trials[proposal.folds.name] = EvaluatedSplit(proposal, validation, is_harder)

    if own or declared.cv is not None:
        for proposal in own:
            run(proposal, is_screened=False)
        if not isinstance(declared.cv, int):
            name = own[-1].folds.name
        elif declared.groups:
            name = "groups"
        else:
            name = "random"
        return SplitChoice(trials, trials[name], False, synthetic, declared)
    # Where random folds promise nothing, they cannot flatter.
    for proposal in found if random.is_learned else ():
        run(proposal, is_screened=True)
    leads = [each for each in trials.values() if each.is_harder and not each.proposal.is_guess]
    chosen = max(leads, key=lambda each: _loss(each.validation), default=trials["random"])
    return SplitChoice(trials, chosen, bool(leads), synthetic, declared)


def _declared_splits(problem: Problem, declared: Declared, n_splits: int) -> Iterator[Proposal]:
    """Each outranks those before it."""
    if declared.groups:
        _refuse_groups_of_whole_classes(problem)
        yield _grouped(problem, problem.groups.group, n_splits, "groups", declared.groups)
    if declared.time:
        forward = _forward(problem, declared.time, has_groups=bool(declared.groups))
        if not forward.folds.splits:
            raise InputError(
                "time leaves nothing to train on: all earlier rows are duplicates of later ones or in their groups",
                argument="time",
            )
        yield forward
    if isinstance(declared.cv, list):
        position = problem.features.position
        masks = ((np.isin(position, train), np.isin(position, test)) for train, test in declared.cv)
        yield Proposal(problem, custom_folds(problem.groups, masks))


def found_splits(
    problem: Problem, synthetic: np.ndarray, n_splits: int, time: Time | None = None
) -> Iterator[Proposal]:
    """At most one of each kind. The order of the file is asked last, since any other cause also shows in it."""
    if problem.features.n_rows < MIN_ROWS:
        return
    if synthetic.any():
        rows = np.flatnonzero(~synthetic)
        if problem.groups.take(rows).count > 1 and np.ptp(problem.task.y[rows]):
            folds = folds_of_rows(
                problem.groups, rows, default_fold_count(len(rows)), problem.rng("folds"), "originals"
            )
            yield Proposal(replace(problem, originals=rows), folds)
            return
    found = [*_found_groups(problem, n_splits)]
    if time := time or likeliest_time(problem.features):
        forward = _forward(problem, time)
        rise = screen(forward.problem, forward.folds)
        if rise.suggests(MIN_RISE_BY_TIME) and _tests_several_targets(forward):
            found.append(forward._replace(is_guess=time.is_guess or not rise.is_clear))
    if all(each.is_guess for each in found) and (order := file_order(problem)):
        duplicate_set = problem.groups.duplicate_set
        block = earliest(duplicate_set, blocks_of(order.place))[duplicate_set]
        blocks = _grouped(problem, block, n_splits, "blocks")
        if screen(blocks.problem, blocks.folds).is_clear:
            found.append(blocks)
        if not order.is_sorted and not any(each.folds.name == "forward" for each in found):
            forward = _forward(problem, Time(order.place, None, is_guess=True))
            if _tests_several_targets(forward) and screen(forward.problem, forward.folds).suggests(MIN_RISE):
                found.append(forward)
    yield from found


def _found_groups(problem: Problem, n_splits: int) -> list[Proposal]:
    """The groups that the screen finds hardest, if any are clearly harder than random folds.

    Holding out the levels of any useful category is harder. So unless a column is named as a subject, or fixes the
    target, the other features must give its groups away. Even then it is only a guess if a few of its values hold most
    rows, as they do when new rows keep coming from the same shops or managers.
    """
    found = []
    for each in hidden_groups(problem):
        proposal = _grouped(problem, each.group, n_splits, "groups", each.noun)
        is_sure = each.is_subject or (each.is_named and has_one_target_each(problem, each.group))
        rise = screen(proposal.problem, proposal.folds, without=None if is_sure else each.feature)
        if rise.is_clear:
            sizes = np.bincount(each.group)
            found.append((rise.share, proposal._replace(is_guess=not is_sure and bool(sizes.std() > sizes.mean()))))
    return [max(found, key=lambda pair: (not pair[1].is_guess, pair[0]))[1]] if found else []


def _has_small_classes(problem: Problem) -> bool:
    n_classes = problem.task.n_outputs
    return n_classes > 2 and problem.features.n_rows < SMALL_CLASS_ROWS * n_classes


def _shuffled_within_classes(proposal: Proposal) -> Folds:
    """Folds that have as many rows of each class as the proposal's, but that keep no group whole."""
    problem = proposal.problem
    labels = problem.task.y
    shuffled = np.lexsort((problem.rng("control").random(len(labels)), labels))
    fold = np.empty(len(labels), int)
    fold[shuffled] = proposal.folds.fold[np.argsort(labels, kind="stable")]
    return custom_folds(problem.groups, ((fold != number, fold == number) for number in np.unique(fold)))


def _refuse_groups_of_whole_classes(problem: Problem) -> None:
    task = problem.task
    if not isinstance(task, Classification):
        return
    n_pairs = len(np.unique(problem.groups.group * task.n_outputs + task.y))
    if n_pairs == task.n_outputs:
        raise InputError(
            "each class lies in a single group, so a class that is held out is never trained on; "
            "pass groups that divide the classes, such as recordings and not speakers, or none",
            argument="groups",
        )


def _tests_several_targets(proposal: Proposal) -> bool:
    return len(np.unique(proposal.problem.task.y[proposal.folds.tested])) > 1


def _with_groups(problem: Problem, group: np.ndarray) -> Problem:
    return replace(problem, groups=Groups.of(group, problem.groups.duplicate_set, problem.groups.strata))


def _grouped(problem: Problem, group: np.ndarray, n_splits: int, name: str, cause: str | None = None) -> Proposal:
    problem = _with_groups(problem, group)
    return Proposal(problem, random_folds(problem.groups, n_splits, problem.rng("folds"), name), cause)


def _forward(problem: Problem, time: Time, has_groups: bool = False) -> Proposal:
    """Without groups, the independent observations are short periods."""
    if has_groups:
        sides = problem.groups.shuffled_ranks(problem.rng("folds")) % 2
        return Proposal(problem, forward_folds(problem.groups, time.values, sides), time.source)
    folds = forward_folds(problem.groups, time.values)
    periods = blocks_of(np.searchsorted(np.sort(time.values), time.values) / len(time.values))
    if codes_of(time.values).max() + 1 >= MIN_PERIODS and len(np.unique(periods[folds.tested])) >= MIN_PERIODS / 4:
        problem = _with_groups(problem, periods)
    return Proposal(problem, folds, time.source, time.is_guess)


def _is_beyond_chance(proposal: Proposal, validation: CrossValidation, random: CrossValidation) -> bool:
    """Whether a caller's split is clearly harder. A forward one trains on fewer rows, which the screen allows for."""
    if proposal.folds.name == "forward":
        return screen(proposal.problem, proposal.folds).suggests(MIN_RISE_BY_TIME)
    gaps = validation.task.squared_errors(validation.predictions)
    gaps -= validation.task.squared_errors(random.predictions[validation.rows])
    return intervals.is_positive(gaps, validation.groups)


def _loss(validation: CrossValidation) -> float:
    """On one scale for every split."""
    return float(validation.task.squared_errors(validation.predictions).mean())


def _is_harder(validation: CrossValidation, random: CrossValidation) -> bool:
    """Whether the stack, too, loses clearly more than in random folds, on the same rows.

    Interpolation changes the classes' shares, so without it each class counts the same.
    """
    task = validation.task
    weights = None
    if validation.folds.name == "originals" and isinstance(task, Classification):
        weights = 1 / task.shares[task.y]
    own, flattered, baseline = (
        np.average(task.squared_errors(predictions), weights=weights)
        for predictions in (validation.predictions, random.predictions[validation.rows], task.baseline())
    )
    return random.is_learned and bool(own - flattered > MIN_RISE * max(flattered, LOSS_FLOOR * baseline))
