"""Predator-prey on a grid, after Böhmer et al. (2020)."""
