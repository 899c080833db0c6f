"""The profiles of many data sets as one table.

`sources` lists and reads the data sets, `measuring` measures one, `pools` has the processes and clusters that share
them, and `run` decides where each goes and keeps the checkpoint.
"""

from .api import profile_many

__all__ = ["profile_many"]
