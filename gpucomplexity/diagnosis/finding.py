"""One thing that a check found, and how a list of those is printed."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

from ..results.markup import element

Severity = Literal["alarm", "warning", "note"]
SEVERITIES = get_args(Severity)
SCREEN_LINES = 21
SCREEN_WIDTH = 110


@dataclass(frozen=True)
class Finding:
    """One thing that was found, in sentences and in numbers.

    Attributes
    ----------
    topic : str
        A word for programs to test, such as "leak".
    headline : str
        What was found, in one sentence.
    evidence : str
        The figures behind it.
    next_step : str
        What to do about it.
    severity : {"alarm", "warning", "note"}
        An alarm means that a plain score on this table would mislead. A warning names a fault that is worth mending.
        A note needs no action.
    numbers : dict of str to float
        The figures that the sentences quote, by name.
    """

    topic: str
    headline: str
    evidence: str
    next_step: str
    severity: Severity = "note"
    numbers: Mapping[str, float] = field(default_factory=dict, hash=False)

    def __str__(self) -> str:
        return " ".join(filter(None, [self.headline, self.evidence, self.next_step]))


def findings_text(heading: str, findings: Sequence[Finding]) -> str:
    """The findings on one screen. When room runs out, the last ones keep only their headlines."""
    wrapper = textwrap.TextWrapper(SCREEN_WIDTH, subsequent_indent="   ", break_on_hyphens=False)
    lines = heading.splitlines()[:1]
    has_room = True
    for number, finding in enumerate(findings, start=1):
        whole = wrapper.wrap(f"{number}. {finding}")
        has_room = has_room and len(lines) + len(whole) + len(findings) - number <= SCREEN_LINES
        lines += whole if has_room else wrapper.wrap(f"{number}. {finding.headline}")
    return "\n".join(lines)


def findings_html(heading: str, findings: Sequence[Finding], more: str = "") -> str:
    """The findings as a notebook shows them, followed by `more` HTML."""
    title = element("p", heading, 'style="white-space:pre-line"')
    items = "".join(f"<li>{finding_html(finding)}</li>" for finding in findings)
    return f'<div class="tex2jax_ignore mathjax_ignore">{title}<ol>{items}</ol>{more}</div>'


def finding_html(finding: Finding) -> str:
    parts = element("strong", finding.headline), element("span", finding.evidence), element("em", finding.next_step)
    return " ".join(parts)
