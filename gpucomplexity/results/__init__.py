"""What the public calls return."""

from .base import Info, Result
from .comparison import Comparison
from .nearest import Nearest
from .profile import Profile
from .storage import load
from .survey import Survey

__all__ = ["Comparison", "Info", "Nearest", "Profile", "Result", "Survey", "load"]
