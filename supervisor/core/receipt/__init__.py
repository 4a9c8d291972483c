"""Collects what really happened in a task. `facts.py` says what that is, and `ledger.py` collects it."""
