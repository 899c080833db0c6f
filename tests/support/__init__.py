"""Sample tables, injected faults and the stand-in for a GPU."""
