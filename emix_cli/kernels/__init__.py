"""Compiled code: how it is built and threaded, and the fused twins of torch's layers."""
