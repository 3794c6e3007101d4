"""Playing episodes, for training, evaluation and films alike."""
