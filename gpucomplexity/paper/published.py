"""The figures that Kuncheva, Roli, Marcialis and Shipp (2001) print, in %, for the cases A to G."""

from math import nan

CASES = {
    "A": "1 v 2 v 3",
    "B": "1 v rest",
    "C": "2 v rest",
    "D": "3 v rest",
    "E": "1 v 2",
    "F": "1 v 3",
    "G": "2 v 3",
}

WHOLE = {
    "mst": (25, 8, 21, 21, 8, 9, 27),
    "adh": (100, 100, 100, 100, 100, 100, 100),
    "mfe": (nan, 24, 42, 28, 21, 0, 25),
    "clc": (28, 9, 26, 21, 8, 11, 34),
}
"""Table 2."""

SUBSPACE_MEAN = {
    "mst": (21, 12, 18, 13, 13, 9, 18),
    "adh": (100, 99, 100, 95, 99, 98, 97),
    "mfe": (nan, 44, 57, 34, 39, 8, 39),
    "clc": (35, 23, 30, 24, 19, 21, 28),
}
SUBSPACE_STD = {
    "mst": (7, 5, 5, 8, 5, 5, 10),
    "adh": (0, 4, 3, 17, 7, 14, 10),
    "mfe": (nan, 14, 15, 12, 17, 17, 18),
    "clc": (11, 11, 6, 4, 10, 14, 12),
}
"""Table 3."""

# Table 4 prints its last two headings the other way round. That would give three classes an MFE and no CLC,
# and would not fit Table 3.
ORIGINAL_STD = {
    "mst": (8.04, 5.68, 6.30, 8.01, 4.90, 6.12, 10.86),
    "adh": (5.45, 6.88, 3.73, 14.77, 9.44, 25.52, 16.17),
    "mfe": (nan, 15.86, 17.24, 13.17, 14.94, 15.53, 14.06),
    "clc": (11.37, 10.69, 5.81, 3.68, 10.63, 12.19, 11.55),
}
REDUNDANT_STD = {
    "mst": (4.35, 2.12, 3.48, 3.73, 3.01, 4.50, 6.41),
    "adh": (12.05, 9.21, 8.95, 11.40, 10.94, 21.89, 14.42),
    "mfe": (nan, 13.67, 18.61, 17.35, 14.43, 27.80, 18.95),
    "clc": (5.68, 6.85, 8.39, 4.64, 3.42, 9.85, 8.06),
}

GAUSSIANS = {
    "mst": 12,
    "adh": 100,
    "mfe": 68,
    "clc, 2 clusters": 47.8,
    "clc, 3 clusters": 47.9,
    "clc, 4 clusters": 44.1,
    "clc, 5 clusters": 46.3,
    "quadratic discriminant's error": 17,
}
"""Figure 2."""
