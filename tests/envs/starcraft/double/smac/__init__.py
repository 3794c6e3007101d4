"""A scripted double of the smac package. Its folder goes on the path in its place."""
