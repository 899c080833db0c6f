"""What a column's name says about it."""

from __future__ import annotations

import re

from ...data.validation.names import shown

SUBJECTS = {
    *("subject", "subj", "patient", "participant", "respondent", "volunteer", "individual", "person", "speaker"),
    *("user", "customer", "client", "member", "student", "employee", "player", "driver", "author", "writer", "donor"),
    *("animal", "mouse", "specimen", "household", "session", "recording", "video", "molecule"),
}
"""Those who are observed again and again. A model is usually meant for new ones."""
SOURCES = {
    "site",
    "hospital",
    "clinic",
    "center",
    "centre",
    "lab",
    "batch",
    "device",
    "sensor",
    "machine",
    "unit",
    "group",
}
"""Where rows come from. A model may be meant for the same ones."""
MARKS = {"id", "uid", "uuid", "guid", "identifier", "name"}
NUMBERS = {"no", "nr", "nbr", "num", "number", "code", "key", "index", "idx"}
"""These mark an identifier only after one of the words above, as in "patient_no" and not in "number of rooms"."""
TIMES = {"time", "timestamp", "date", "datetime", "epoch"}
BIRTHS = {"birth", "birthday", "birthdate", "born", "dob"}


def words_of(name: str) -> list[str]:
    """The words of a name in lower case.

    Examples
    --------
    >>> words_of("subjectID"), words_of("patientid"), words_of("Visit_Date2")
    (['subject', 'id'], ['patient', 'id'], ['visit', 'date'])
    """
    words = re.findall(r"[^\W\d_]+", re.sub(r"([a-z])([A-Z])", r"\1 \2", name).lower())
    if words and words[-1].endswith("id") and words[-1][:-2] in SUBJECTS | SOURCES:
        return [*words[:-1], words[-1][:-2], "id"]
    return words


def is_subject(name: str) -> bool:
    """As "patient", "Speaker No" and a plain "id" are, and "patient_age" is not."""
    words = words_of(name)
    rest = [word for word in words if word not in MARKS | NUMBERS]
    is_marked = len(rest) < len(words) and words[0] not in NUMBERS
    return words == ["id"] or (bool(rest) and rest[-1] in SUBJECTS and (len(words) == 1 or is_marked))


def is_identifier(name: str) -> bool:
    """As "store_id", "name" and "site" are."""
    words = words_of(name)
    if MARKS.intersection(words[:1] + words[-1:]):
        return True
    return bool(words) and words[0] in SOURCES and NUMBERS.issuperset(words[1:])


def is_time(name: str) -> bool:
    """Whether it may be the time at which a row was recorded, as "time" may and "lead time" may not."""
    words = words_of(name)
    return words == ["time"] or bool((TIMES - {"time"}).intersection(words) and not is_birth(name))


def unquoted(name: str) -> str:
    """A name as a noun in a sentence: short and on one line."""
    return shown(name).strip("'\"")


def is_birth(name: str) -> bool:
    return bool(BIRTHS.intersection(words_of(name)))
