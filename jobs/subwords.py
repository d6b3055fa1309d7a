"""For spark-submit: takes the arguments of ``glove-spark subwords``."""

import sys

from glove_spark.cli.main import main

if __name__ == "__main__":
    main(["subwords", *sys.argv[1:]], prog_name="glove-spark")
