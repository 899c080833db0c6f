"""The sections of a diagnosis of a numeric target, and of several labels."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ..data.labels import label_names
from ..diagnosis import Finding, MultilabelDiagnosis, RegressionDiagnosis
from ..plots.style import Sheet
from ..plots.tasks import plot_label_errors, plot_predictions
from ..results.markup import folded
from .diagnosis import ROWS, finding_html
from .page import picture, section, table


def _listed(findings: Iterable[Finding]) -> str:
    return f'<ol class="findings">{"".join(map(finding_html, findings))}</ol>'


def task_sections(d: RegressionDiagnosis | MultilabelDiagnosis) -> Iterator[str]:
    if isinstance(d, MultilabelDiagnosis):
        drawn = picture(plot_label_errors(d, Sheet()), "A bar for each label's error")
        yield section("Every label", drawn, table(d.summary()))
        yield from (section(f"Label {name}", _listed(d[label].details)) for label, name in label_names(d).items())
        return
    yield section("What was found", _listed(d.details), table(d.summary()))
    drawn = picture(plot_predictions(d, Sheet()), "Each row's target against its prediction")
    yield section("Predictions", drawn, table(d.models))
    yield section("Features", table(d.features.nlargest(ROWS, "importance")))
    yield section("Suspect targets", table(d.suspects.head(ROWS).drop(columns="suspect")) if len(d.suspects) else "")
    if d.test_rows is not None:
        rows = d.test_rows.assign(miss=d.test_rows["residual"].abs()).sort_values("miss", ascending=False)
        kinds = {
            "Suspect targets": rows["suspect"],
            "Copies": rows["duplicate_of"].notna(),
            "Outliers": rows["outlier"],
        }
        lists = {f"{name}: {flags.sum():,}": rows[flags.to_numpy()] for name, flags in kinds.items() if flags.any()}
        shown = [column for column in d.test_rows if column not in ("suspect", "outlier")]
        yield section("The test rows", *(folded(title, table(part[shown].head(ROWS))) for title, part in lists.items()))
