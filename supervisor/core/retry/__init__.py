"""The retry gate: after failures of one category, the agent is sent to the documentation."""
