"""The board: every session at a glance, the neediest first."""
