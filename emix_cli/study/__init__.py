"""Reading a folder of runs for a report, and playing whatever scores it lacks."""
