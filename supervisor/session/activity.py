"""How each activity of the agent shows to a person: as the session's state, and as what it needs."""

from supervisor.agents.base import Activity
from supervisor.view.needs import STOPPED_ON_AN_ERROR
from supervisor.view.snapshot import Need, State

STATES = {
    Activity.STARTING: (State.WAITING, "starting"),
    Activity.WORKING: (State.WORKING, ""),
    Activity.IDLE: (State.WAITING, ""),
    Activity.PERMISSION: (State.WAITING, "for permission"),
    Activity.QUESTION: (State.WAITING, "for an answer"),
    Activity.FINISHED: (State.WAITING, "for your next prompt"),
    Activity.FAILED: (State.WAITING, STOPPED_ON_AN_ERROR),
    Activity.UNKNOWN: (State.WORKING, "or waiting"),
}
NEEDS = {
    Activity.PERMISSION: Need.PERMISSION,
    Activity.QUESTION: Need.QUESTION,
    Activity.FINISHED: Need.FINISHED,
    Activity.FAILED: Need.FINISHED,
}
