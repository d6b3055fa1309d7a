"""What is on disk, its versions, and how it is committed."""
