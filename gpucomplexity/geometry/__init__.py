"""The geometry of a table: its scaled points, batches of subsets, and the searches that measures share.

A `DeviceTable` holds a checked table on a backend. A `Batch` is some subsets of it, and a `MetricBatch` is such a batch
under one metric, with its spanning tree and neighbours. Code calls a `MetricBatch` `space`, for metric space.

These terms are used throughout:

coordinates
    The features, with each categorical one expanded to indicator (one-hot) columns.
drawn order
    The order of a subset's rows as they were drawn. For a whole table it is the order of the `Dataset`.
canonical order
    The rows sorted by content and label, and then shuffled by a fixed permutation. Ties are broken in this order, so
    that no result depends on the order of the input.
friend, enemy
    Another row of the same class, and a row of a different class.
unit
    A power of two by which extremely large or small points are divided, so that their squares fit in float64.
strip, tile
    A slice of the rows or columns that fits the memory budget.

Constants that only choose between two routes to the same answer are rules of thumb, unless they cite a measurement.
"""
