"""The one error that users are meant to see."""


class InputError(ValueError):
    """Input that cannot be used. The message is meant for the user, without a traceback."""
