"""Rows whose labels a person has checked.

`sample` says which rows to check, and estimates shares from them. `answers` reads the checked labels.
`true_classes` learns from them what the other rows' true classes are, and `conclusions` puts the two together.
Both fit the regression of `multinomial`.
"""
