"""The retry gate's counts on disk, in the file that Rigour's gate of the same name reads."""

from supervisor.workspace.rigour.gate import Gate, timestamp
from supervisor.workspace.rigour.live import LiveGateState
from supervisor.workspace.rigour.store import StateError

__all__ = ["Gate", "LiveGateState", "StateError", "timestamp"]
