"""The one type of the errors that a user can put right."""


class UserError(Exception):
    """Its message is one line that names the cause. A command prints it and exits with 2."""
