"""Algorithms that are written once, in array code over a backend's primitives."""
