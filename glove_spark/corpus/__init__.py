"""Files and tables in, tokens out."""
