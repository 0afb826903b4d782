"""The one error that users are meant to see."""


class InputError(ValueError):
    """A fault in what the user gave. Its message is one line: the place, then the cause."""
