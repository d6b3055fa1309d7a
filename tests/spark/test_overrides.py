from glove_spark.spark.overrides import overriding, setting_names


def test_jobs_that_overlap_keep_their_settings_and_leave_the_users(spark):
    spark.conf.set("test.theirs", "own")
    first, second = (overriding(spark, {"test.theirs": None, "test.ours": "1"}) for _ in "ab")
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
        assert (spark.conf.get("test.theirs", None), spark.conf.get("test.ours")) == (None, "1")
        assert setting_names(spark) & {"test.theirs", "test.ours"} == {"test.theirs"}
    assert (spark.conf.get("test.theirs"), spark.conf.get("test.ours", None)) == ("own", None)
