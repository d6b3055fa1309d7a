from glove_spark.cli.main import main

main()
