"""One job a module: read both sides and build a plan. `run` applies it."""
