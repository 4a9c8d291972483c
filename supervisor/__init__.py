"""Runs a coding agent and holds it when it is stuck. The interface is the `supervise` command."""

__version__ = "0.3.0"
__all__ = ["__version__"]
