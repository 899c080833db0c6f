"""What the library raises and warns with."""


class InputError(ValueError):
    """Data, a file or an argument cannot be used. The message names the cause and the remedy."""


class DataWarning(UserWarning):
    """The data were usable only after something was filled in, left out or found undefined."""
