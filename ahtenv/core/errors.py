"""The exceptions that report invalid input."""


class InputError(ValueError):
    """Invalid user input. The command line prints the message without a traceback."""


class ImpossibleOutcomeError(InputError):
    """An outcome that has probability 0 under every hypothesis with a positive belief."""
