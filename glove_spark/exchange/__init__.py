"""Files of other tools: exporting results to them, and importing from them."""
