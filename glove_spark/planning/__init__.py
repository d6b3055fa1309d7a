"""What a job will need, worked out before it runs. Nothing here needs Spark."""
