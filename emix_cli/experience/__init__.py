"""Episodes: collecting, storing and batching them."""
