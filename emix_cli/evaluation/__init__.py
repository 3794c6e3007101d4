"""Playing a policy: scores, traces and films."""
