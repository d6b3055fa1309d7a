"""Arrays to arrays. Nothing here knows of Spark or of stored files."""
