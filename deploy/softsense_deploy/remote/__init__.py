"""The operator's side of updates: give signed orders to agents, pull history, retrain."""
