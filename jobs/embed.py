"""For spark-submit: takes the arguments of ``glove-spark embed``."""

import sys

from glove_spark.cli.main import main

if __name__ == "__main__":
    main(["embed", *sys.argv[1:]], prog_name="glove-spark")
