"""The agent, the mixers and the recurrence."""
