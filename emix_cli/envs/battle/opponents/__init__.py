"""Opponents, which command the enemy's units with the actions that agents have."""
