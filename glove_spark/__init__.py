"""GloVe word vectors from web-scale text, on Apache Spark."""

import lazy_loader

__version__ = "0.3.0"

# __init__.pyi lists the public names. A query must not wait for Spark and numba to load.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
