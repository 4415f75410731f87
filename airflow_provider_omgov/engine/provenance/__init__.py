"""Which task wrote what, so that people's work survives. `rule` decides; the other modules store its claims."""
