"""A model in, answers out: files, queries and scores."""
