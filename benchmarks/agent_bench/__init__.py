"""The parts of agent_cost.py."""
