"""The counting job: two passes over the corpus, one shuffle, and Parquet."""

from collections.abc import Callable
from dataclasses import asdict, dataclass

from pyspark.sql import SparkSession

from glove_spark import __version__
from glove_spark.corpus.sources import Corpus, Documents, read_corpus
from glove_spark.counting.pairs import count_pairs
from glove_spark.counting.vocabulary import Census, Lists, count_words
from glove_spark.errors import GloveError
from glove_spark.progress import SILENT, Progress
from glove_spark.settings import CountSettings
from glove_spark.spark.resources import economize_addresses
from glove_spark.spark.stage import explained_failures, spark_stage
from glove_spark.storage.counts import Counts
from glove_spark.storage.draft import Draft, drafting
from glove_spark.storage.location import PathLike, locate
from glove_spark.storage.manifest import fingerprint


@explained_failures()
def count(
    spark: SparkSession,
    corpus: Corpus,
    out: PathLike,
    settings: CountSettings | None = None,
    *,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> Counts:
    """Count which words occur near which, and store the result in the folder `out`."""
    settings = settings or CountSettings()
    job = CountingJob.of(spark, corpus, settings, progress)
    with drafting(locate(out, spark), "counts", overwrite, job.origin) as draft:
        counts = job.fill(draft)
        draft.publish()
        draft.finish()
    return counts


@dataclass(frozen=True)
class CountingJob:
    """A job whose inputs have been found."""

    documents: Documents
    lists: Lists
    settings: CountSettings
    progress: Progress

    @classmethod
    def of(
        cls, spark: SparkSession, corpus: Corpus, settings: CountSettings, progress: Progress
    ) -> "CountingJob":
        economize_addresses(spark)
        documents = read_corpus(spark, corpus, settings, progress)
        return cls(documents, Lists.read(spark, settings), settings, progress)

    @property
    def origin(self) -> str | None:
        """Fingerprint the job, if its corpus can be told from any other."""
        stamp = self.documents.stamp
        return stamp and fingerprint(__version__, stamp, self.lists, asdict(self.settings))

    def fill(self, draft: Draft, approve: Callable[[Census], None] = lambda _: None) -> Counts:
        """Count into a draft and seal it, unless an earlier try has.

        `approve` sees the vocabulary before the long work, and may raise.
        """
        if draft.result:
            self.progress.note("Using the counts that the interrupted job finished")
            return Counts(**vars(draft.result))
        with spark_stage(self.documents.spark, self.progress, "Counting words"):
            census = count_words(self.documents, self.settings, self.lists, self.progress)
        approve(census)
        census.vocabulary.write(draft.data)
        with spark_stage(self.documents.spark, self.progress, "Counting pairs"):
            cells = count_pairs(self.documents, census, self.settings, draft.data)
        if not cells["pairs"]:
            raise GloveError(
                "No two words of the vocabulary share a line, so there is nothing to count. Put "
                "each document on one line, use --document file, or lower --min-count."
            )
        facts = {"corpus_files": self.documents.files, **census.facts(), **cells}
        return Counts(**vars(draft.seal({**facts, "settings": asdict(self.settings)})))
