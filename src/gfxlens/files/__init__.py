"""The file system: finding, reading and writing the user's files, within limits."""
