"""The user's own code: importing it, its digest, and saving what it keeps."""
