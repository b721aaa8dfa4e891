"""Distinguishes ahtenv's own classes and functions from user-defined ones."""


def is_built_in(definition: object) -> bool:
    """Whether the class or function `definition` is defined in a module of `ahtenv`."""
    return definition.__module__.startswith("ahtenv.")
