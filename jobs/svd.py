"""For spark-submit: takes the arguments of ``glove-spark svd``."""

import sys

from glove_spark.cli.main import main

if __name__ == "__main__":
    main(["svd", *sys.argv[1:]], prog_name="glove-spark")
