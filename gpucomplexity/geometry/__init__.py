"""What measures are given: batches of subsets on a backend, with their shared primitives."""
