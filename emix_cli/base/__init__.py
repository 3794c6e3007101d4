"""What every other folder builds on: errors, files, secrets, validation and the status line."""
