"""The board: every live session at a glance, the neediest first."""
