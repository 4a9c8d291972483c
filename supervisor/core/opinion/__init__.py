"""The second opinion: when a model is asked whether the agent is stuck, what it is asked, and what its answer does."""
