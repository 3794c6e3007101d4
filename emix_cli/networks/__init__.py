"""Agents, mixers and critics, with fused kernels behind them."""
