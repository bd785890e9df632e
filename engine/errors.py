"""Errors that a person has to act on."""


class UserError(Exception):
    """A refusal. Its message names the place, the cause and the cure, and is shown without a traceback."""
