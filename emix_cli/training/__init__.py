"""The training loop, with its stopping, progress, hardware and memory."""
