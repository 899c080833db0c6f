"""The checked table, the subsets drawn from it and the problems made of it."""
