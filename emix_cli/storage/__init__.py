"""What is kept on disk: run folders, checkpoints, snapshots, summaries, and other tools' files."""
