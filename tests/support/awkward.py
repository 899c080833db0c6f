"""A small table whose names and labels would be formulas, markup or hidden if they were not kept as text."""

import numpy as np
import pandas as pd

NAMES = ["$\\nonsense^$", "_hidden", "<script>window.ran=1</script>", "US$ to A$ & more", "long " * 60 + "end"]
LABELS = ["$\\frac{$", "<img src=x onerror=window.ran=1>", "_private"]


def awkward_table():
    codes = np.arange(45) % 3
    values = np.random.default_rng(0).normal(size=(45, 5)) + codes[:, None] * [3, 1, 0, 0, 0]
    return pd.DataFrame(values, columns=NAMES), np.array(LABELS)[codes]
