"""The structure in a table that makes random folds flatter it: groups, time, the file's order, and interpolated rows.

`hidden_groups`, `times`, `file_order` and `interpolation` each propose what a table suggests. `screen` tries a proposal
with a small forest, and `choice` cross-validates those that are clearly harder than random folds.
"""
