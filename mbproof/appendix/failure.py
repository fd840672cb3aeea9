"""The refusal to write what was not verified."""


class UnverifiedError(Exception):
    """Its message names the statement, and says what became of it."""
