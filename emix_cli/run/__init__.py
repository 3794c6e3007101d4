"""Specs, training, evaluation, recording and what a run stores."""
