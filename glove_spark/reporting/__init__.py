"""A model as one HTML page that works offline."""
