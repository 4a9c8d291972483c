"""One adapter an agent: launch, observe, hold and deliver a direction."""
