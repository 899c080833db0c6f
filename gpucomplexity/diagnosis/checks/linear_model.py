"""Whether a linear model is enough, by a paired test."""

from __future__ import annotations

from collections.abc import Iterator

from ..finding import Finding
from .base import POINT, Check, Evidence
from .words import figure


class LinearModel(Check):
    """A linear model is enough, or clearly falls short."""

    topic = "model"
    needs_signal = True

    def run(self, evidence: Evidence) -> Iterator[Finding]:
        d = evidence.diagnosis
        validation = evidence.validation
        metric = d.scoring
        scores = d.models[metric]
        linear_names = [name for name in scores.index if name in ("linear", "text")]  # the best first
        if len(linear_names) in (0, len(scores)) or evidence.found("leak"):
            return
        name = linear_names[0]
        about = validation.task.metrics[metric]
        linear = validation.predictions_of(name)
        stack = validation.score(metric)
        loss = 1 - stack if about.greater_is_better else stack
        # A difference counts from one point, from less where the loss is small, and from more where it is large.
        matters = max(min(POINT, max(loss / 4, POINT / 4)), 0.05 * min(loss, stack))
        if metric in ("rmse", "mae", "log_loss"):
            matters = 0.05 * loss
        told = f"Its {about.words} is {figure(metric, scores[name])}, against "
        behind, margin = validation.advantage(metric, validation.predictions, linear)
        if behind <= matters and behind + margin <= 3 * matters:
            told += f"{figure(metric, stack)} for the stack of all models tried."
            is_level = behind <= max(margin, matters / 2)
            headline = "A linear model is enough." if is_level else "A linear model comes close."
            yield self.finding("note", headline, told, "Start with one.", behind=behind)
            return
        best = scores.drop(linear_names).index[0]
        behind, margin = validation.advantage(metric, validation.predictions_of(best), linear)
        if behind > max(margin, matters):
            description = next((each.description for each in validation.learners if each.name == best), best)
            told += f"{figure(metric, scores[best])} for {description}."
            step = f"Start with {description}."
            yield self.finding("note", "A linear model falls short.", told, step, behind=behind)
