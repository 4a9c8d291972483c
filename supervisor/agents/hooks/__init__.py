"""What every agent with hooks shares: the endpoint, the relay for command hooks, and the gate."""
