"""Starting Spark, and the few ways in which the stages use it."""
