"""What every agent with hooks shares: the server that answers them, the barrier where they wait, and typing."""
