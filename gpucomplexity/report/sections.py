"""What goes on the page of each kind of result."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pandas as pd

from .. import plots
from ..api.hardness import REGRESSION_COLUMNS
from ..data.labels import label_names
from ..diagnosis import Diagnosis, MultilabelDiagnosis
from ..errors import InputError
from ..measures import MEASURES, ROW_SCORES
from ..measures.registry import DECLARED
from ..plots.maps import given_column, info_of, is_hardness, score_columns
from ..plots.style import Sheet
from ..results import Comparison, Info, Profile, Result, Survey
from ..results.markup import folded
from . import words
from .diagnosis import diagnosis_sections, multilabel_sections
from .page import page, pairs, paragraph, picture, section, table

HARDEST_ROWS = 50


def render(subject: Any, *, about: str = "", X: Any = None, X_test: Any = None) -> str:
    """One self-contained HTML page: what was read, the numbers, the pictures, what they mean, and the settings.

    Parameters
    ----------
    subject
        A result, a dict of names and profiles, the table from `hardness`, the paper's `Reproduction`, or any DataFrame.
    about : str
        Plain text on what was read, such as `Table.describe()`.
    X, X_test : array-like, optional
        For a diagnosis, the tables whose values are shown beside its rows; they may have further columns, such as
        identifiers or raw texts. For a hardness table, X has the features from which its map is drawn.

    Returns
    -------
    str
        The page, to be saved as UTF-8. It has no script and loads nothing.

    Examples
    --------
    >>> import gpucomplexity as gcx
    >>> "<td>0.2500</td>" in render(gcx.profile([[0], [1], [3], [7]], list("aabb"), baseline=True))
    True
    """
    infos = {"": subject.info} if hasattr(subject, "heading") and hasattr(subject, "info") else {}
    heading = subject.heading() if isinstance(subject, Result) else ""
    if isinstance(subject, Diagnosis | MultilabelDiagnosis):
        own = diagnosis_sections(subject, X, X_test) if isinstance(subject, Diagnosis) else multilabel_sections(subject)
        sections = [*own, _read(about, infos), _settings(infos)]
        return page("What can be learned from this data set?", heading.splitlines()[0], sections)
    if isinstance(subject, Profile):
        title, body = "How hard is this data set?", _profile(subject)
    elif isinstance(subject, Survey):
        title, body = "How hard are the subsets?", _survey(subject)
    elif isinstance(subject, Comparison):
        title, body = "How do the ways of drawing subsets compare?", _comparison(subject)
    elif isinstance(subject, Result):
        title, body = "Which reduction keeps the structure?", _study(subject)
    elif isinstance(subject, Mapping) and subject and all(isinstance(p, Profile) for p in subject.values()):
        title, body = "How hard are these data sets?", _profiles(subject)
        infos = {str(name): profile.info for name, profile in subject.items()}
    elif is_hardness(subject):
        infos = {"": info_of(subject)}
        title, heading, body = "Which rows are hard?", f"Hardness of {infos['']}", _hardness(subject, X)
    elif isinstance(subject, pd.DataFrame):
        title, body = "gpucomplexity", iter([section("Table", table(subject))])
    elif hasattr(subject, "findings"):
        title, heading, body = "The paper, reproduced", subject.heading(), _paper(subject)
        infos = {"": subject.comparison.info}
    else:
        raise InputError(
            f"subject is of type {type(subject).__name__}; pass a result, a dict of names and profiles, or a DataFrame"
        )
    return page(title, heading, [_read(about, infos), *body, _settings(infos)])


def _read(about: str, infos: Mapping[str, Info]) -> str:
    """The section on what was read: the notes, classes and features of each data set."""
    notes = [f"{name}: {note}" if name else note for name, info in infos.items() for note in info.notes]
    parts = [paragraph(about), paragraph("\n".join(note for note in notes if note not in about))]
    if len(infos) == 1:
        (info,) = infos.values()
        one, several = info.nouns
        counts = pd.DataFrame(
            {"rows": info.class_counts.values()}, pd.Index(label_names(info.class_counts).values(), name=one)
        )
        features = pd.DataFrame({"feature": info.feature_names}).rename_axis("column")
        if len(counts):
            shares = table(counts.assign(share=counts["rows"] / info.n_rows))
            parts.append(folded(f"{several.capitalize()} ({len(counts):,})", shares))
        parts.append(folded(f"Features ({len(features):,})", table(features)))
    elif infos:
        shapes = [(i.n_rows, len(i.feature_names), len(i.class_counts), i.duplicate_share) for i in infos.values()]
        columns = ["rows", "features", next(iter(infos.values())).nouns[1], "share of duplicates"]
        parts.append(table(pd.DataFrame(shapes, pd.Index(infos, name="data set"), columns)))
    return section("What was read", *parts)


def _settings(infos: Mapping[str, Info]) -> str:
    """The section of settings. One that differs between data sets is listed with each of its values."""
    found: dict[str, dict[str, None]] = {}
    for info in infos.values():
        for name, value in {**info.settings, "backend": info.backend, "version": info.version}.items():
            found.setdefault(name, {})["default" if value is None else str(value)] = None
    return section("Settings", pairs({name: ", ".join(texts) for name, texts in found.items()}))


def _meanings(names: Iterable[str]) -> str:
    known = [MEASURES[name] for name in dict.fromkeys(names) if name in MEASURES]
    rows = {each.name: (f"{each.title}. {each.meaning}", f"{each.range}; {each.direction}") for each in known}
    frame = pd.DataFrame.from_dict(rows, "index", columns=["what it means", "range"]).rename_axis("measure")
    key = "n is the number of rows, m of features and K of classes."
    return section("What the measures mean", table(frame), paragraph(key)) if known else ""


def _guide(results: Iterable[Profile | Survey], opening: str = "") -> str:
    """The paragraph on how to read the numbers."""
    shuffled = any(result.baseline is not None for result in results)
    return paragraph(" ".join(filter(None, [opening, words.SCALE, words.BASELINE if shuffled else ""])))


def _numbers(result: Result) -> pd.DataFrame:
    return result.table().rename(columns={"baseline": "shuffled", "min": "least", "max": "greatest"})


def _profile(profile: Profile) -> Iterator[str]:
    drawn = picture(plots.plot_profile(profile, Sheet()), "A bar for each measure")
    yield section("Complexity", _guide([profile]), drawn)
    numbers = _numbers(profile)
    classes = numbers.columns.difference(["value", "shuffled"], sort=False)
    meanings = [MEASURES[name].meaning if name in MEASURES else "" for name in profile]
    yield section("The numbers, and what they mean", table(numbers.drop(columns=classes).assign(meaning=meanings)))
    if len(classes):
        yield section(f"By {profile.info.nouns[0]}", table(numbers.loc[list(profile.per_class), classes]))


def _profiles(named: Mapping[Any, Profile]) -> Iterator[str]:
    drawn = picture(plots.plot_profile(named, Sheet()), "Each measure of each data set")
    yield section("Complexity", _guide(named.values()), drawn)
    numbers = {str(name): _numbers(profile).T for name, profile in named.items()}
    yield section("The numbers", table(pd.concat(numbers, names=["data set", None])))
    yield _meanings(name for profile in named.values() for name in profile)


def _survey(survey: Survey) -> Iterator[str]:
    drawn = picture(plots.plot_survey(survey, Sheet()), "A histogram of each measure")
    yield section("Complexity over the subsets", _guide([survey], words.SURVEY), drawn)
    yield section("The numbers", table(_numbers(survey)))
    if not plots.feature_effects(survey).empty:
        drawn = picture(plots.plot_features(survey, Sheet()), "A bar for the effect of each feature")
        yield section("Which features make subspaces easy or hard", paragraph(words.FEATURES), drawn)
    yield _meanings(survey)


def _comparison(comparison: Comparison) -> Iterator[str]:
    drawn = picture(plots.plot_comparison(comparison, Sheet()), "Mean, least and greatest by method and problem")
    yield section("Complexity by method", _guide(comparison.values(), words.COMPARISON), drawn)
    yield section("The numbers", table(_numbers(comparison)))
    yield _meanings(next(iter(comparison.values())))


def _study(study: Any) -> Iterator[str]:
    yield section(
        "The study", paragraph(words.STUDY), picture(plots.plot(study, Sheet()), "The study's curves and scores")
    )
    tables = study.tables
    for title, text in words.STAGES.items():
        if title in tables:
            yield section(title, paragraph(text), table(tables[title]))
    yield section("Details", *(folded(title, table(tables[title])) for title in tables if title not in words.STAGES))
    yield _meanings(name for frame in tables.values() for name in (*frame.columns, *frame.index))


def _hardness(frame: pd.DataFrame, X: Any) -> Iterator[str]:
    """The page of a hardness table, which may have only some of the columns."""
    scores, given = score_columns(frame), given_column(frame)
    if X is not None and scores:
        drawn = picture(plots.plot_hardness(frame, X, Sheet()), "The rows in two dimensions, by target and hardness")
        yield section("Where the hard rows lie", paragraph(words.MAP), drawn)
    scored = frame.dropna(subset=given)
    if given == "label":
        yield section("By class", table(_by_class(scored, "label", scores[:1])))
    elif "hardest_label" in frame:
        yield section("By hardest label", table(_by_class(scored, "hardest_label", scores[:1]).rename_axis("label")))
    if "rank" in frame or scores:
        rows = scored.nsmallest(HARDEST_ROWS, "rank") if "rank" in frame else scored.nlargest(HARDEST_ROWS, scores[0])
        first = [name for name in (given, "hardest_label", "neighbour_label", "type", "rank") if name in frame]
        rows = rows[[*first, *rows.columns.drop(first)]].astype({name: str for name in first if name.endswith("label")})
        rows = rows if any(rows.index.names) or rows.index.nlevels > 1 else rows.rename_axis("row")
        listed = table(rows, None if given == "target" else 2)
        yield section(f"The {len(rows):,} hardest of {len(frame):,} rows", paragraph(words.HARDEST[given]), listed)
    declared = REGRESSION_COLUMNS if given == "target" else {name: name for name in ROW_SCORES}
    meanings = {column: DECLARED[name].row_meaning or DECLARED[name].meaning for column, name in declared.items()}
    explained = pd.Series(words.COLUMNS | meanings).reindex(frame.columns).dropna()
    yield section("What the columns mean", table(explained.rename_axis("column").to_frame("what it means")))


def _by_class(frame: pd.DataFrame, column: str, scores: list[str]) -> pd.DataFrame:
    """Each class's rows, types and mean scores. It groups by codes, since labels of mixed types cannot be sorted."""
    codes, labels = pd.factorize(frame[column])
    classes = frame.groupby(codes)
    types = [classes["type"].value_counts().unstack(fill_value=0)] if "type" in frame else []
    means = classes[scores].mean().add_prefix("mean ")
    found = pd.concat([classes.size().rename("rows"), *types, means], axis=1)
    found.index = pd.Index(label_names(labels.tolist()).values(), name="class")
    return found.sort_values(list(means), ascending=False, kind="stable")


def _paper(reproduction: Any) -> Iterator[str]:
    from ..plots.paper import figures

    findings = reproduction.findings
    yield section("Findings", table(findings.assign(reproduced=findings["reproduced"].map({True: "yes", False: "NO"}))))
    drawn = figures(reproduction)
    for title, frame in reproduction.tables.items():
        figure = drawn.get(title.partition(":")[0].lower().replace(" ", ""))
        numbers = table(frame, digits=1)
        yield section(title, *([picture(figure, title), folded("The numbers", numbers)] if figure else [numbers]))
    yield _meanings(next(iter(reproduction.comparison.values())))
