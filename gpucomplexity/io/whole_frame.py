"""A file's table with the columns that its reader set aside, since `diagnose` uses or examines those too."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import pandas as pd

from ..data.validation.names import positions
from .joining import side_by_side
from .table import Table


def whole_frame(table: Table) -> Any:
    """The features and the left-out columns in the file's order, less those that the file itself rules out."""
    columns = [column for column in table.left_out_columns() if column.kind not in ("declared", "extra")]
    aside = {column.name: column.values for column in columns if column.values is not None}
    if table.is_sparse or not aside:
        return table.X
    for column in columns:
        if column.kind != "text" and column.name in aside and aside[column.name].dtype.kind == "O":
            with suppress(ValueError, TypeError):
                numbers = pd.to_numeric(aside[column.name])
                aside[column.name] = numbers if numbers.nunique() == column.values.nunique() else column.values
    return side_by_side([table.X, pd.DataFrame(aside)], dict.fromkeys([*table.names, *table.X, *aside]))


def column_choices(table: Table, categorical: Any) -> dict[str, Any]:
    """The keywords under which `diagnose` reads the `whole_frame` as the reader's keywords asked."""
    if table.is_sparse:
        return {}
    features = set(table.feature_names)
    declared = [table.names[j] for j in positions(categorical, table.names, "categorical")]
    return {
        "keep": list(table.feature_names),
        "drop": [column.name for column in table.unused if column.kind == "asked" and column.name in table.aside],
        "categorical": [name for name in declared if name in features],
    }
