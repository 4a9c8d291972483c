"""Functions from a session's state to rows of styled text. Foreign text goes through `plain` and is never markup."""
