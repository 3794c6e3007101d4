"""What SMAC shows of a battle: observations, the state and the available actions."""
