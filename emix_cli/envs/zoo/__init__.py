"""Outside environments: those of PettingZoo and Gymnasium."""
