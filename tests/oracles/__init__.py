"""Slow, obvious loops that share no code with the product."""
