"""Spark ML: an estimator and a model that take the places of ``Word2Vec`` and its model."""
