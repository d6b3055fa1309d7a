"""The counting job: two passes over the corpus, one shuffle, and Parquet."""

from dataclasses import asdict, dataclass, replace

from pyspark.sql import SparkSession

from glove_spark import __version__
from glove_spark.corpus.documents import Documents
from glove_spark.corpus.ledger import Ledger
from glove_spark.corpus.memory import readable
from glove_spark.corpus.novelty import admit
from glove_spark.corpus.sources import Corpus, read_corpus
from glove_spark.counting.append import append_batch
from glove_spark.counting.batches import Batch, new_batch
from glove_spark.counting.passes import Approve, count_both
from glove_spark.counting.tokenizers import choose_tokenizer
from glove_spark.counting.vocabulary import WordLists
from glove_spark.errors import GloveError
from glove_spark.location import PathLike
from glove_spark.progress import SILENT, Progress, Timed
from glove_spark.settings import CountSettings
from glove_spark.spark.delta import require_delta
from glove_spark.spark.resources import economize_addresses
from glove_spark.spark.stage import explained_failures
from glove_spark.storage.counts import Counts
from glove_spark.storage.draft import Draft, drafting
from glove_spark.storage.manifest import fingerprint_of
from glove_spark.storage.paths import locate
from glove_spark.storage.stored import find_counts
from glove_spark.storage.tables import ParquetPairs
from glove_spark.tokenizer import Tokenizer


@explained_failures()
def count(
    spark: SparkSession,
    corpus: Corpus,
    out: PathLike,
    settings: CountSettings | None = None,
    *,
    overwrite: bool = False,
    append: bool = False,
    allow_overlap: bool = False,
    progress: Progress = SILENT,
) -> Counts:
    """Count which words occur near which, and store the result in the folder `out`.

    With `append`, add to the counts that are there. `settings` then default to theirs. New text
    that repeats much of the earlier text is refused, unless `allow_overlap` is set.
    """
    root = locate(out, spark)
    if append and overwrite:
        raise GloveError("--append keeps the counts, and --overwrite replaces them. Choose one.")
    if allow_overlap and not append:
        raise GloveError("--allow-overlap is an option of --append. Add that, or leave it out.")
    with readable(spark, corpus) as corpus:
        if append and (existing := find_counts(root)):
            economize_addresses(spark)
            return append_batch(spark, corpus, existing, settings, progress, allow_overlap)
        settings = settings or CountSettings()
        settings = replace(settings, table_format="delta") if append else settings
        job = CountingJob.of(spark, corpus, settings, progress)
        with drafting(root, "counts", overwrite, job.fingerprint) as draft:
            counts = job.fill(draft, appending=append)
            draft.publish()
            draft.finish()
    return counts


@dataclass(frozen=True)
class CountingJob:
    """A job whose inputs have been found."""

    documents: Documents
    lists: WordLists
    tokenizer: Tokenizer
    ledger: Ledger
    """Kept only by counts in Delta."""
    settings: CountSettings
    progress: Timed

    @classmethod
    def of(
        cls, spark: SparkSession, corpus: Corpus, settings: CountSettings, progress: Progress
    ) -> "CountingJob":
        economize_addresses(spark)
        ledger = Ledger()
        if settings.table_format == "delta":
            require_delta(spark)
        lists, tokenizer = WordLists.read(spark, settings), choose_tokenizer(spark, settings)
        documents = read_corpus(spark, corpus, settings, progress, ledger)
        return cls(documents, lists, tokenizer, ledger, settings, Timed(progress))

    @property
    def fingerprint(self) -> str | None:
        """Fingerprint the job, if its corpus can be told from any other."""
        corpus = self.documents.fingerprint
        rules = self.lists, vars(self.tokenizer), asdict(self.settings)
        return corpus and fingerprint_of(__version__, corpus, *rules)

    def fill(
        self,
        draft: Draft,
        approve: Approve = lambda _: None,
        *,
        appending: bool = False,
    ) -> Counts:
        """Count into a draft and seal it, unless an earlier try has."""
        if draft.result:
            self.progress.note("Using the counts that the interrupted job finished")
            return Counts(**vars(draft.result))
        if self.settings.table_format == "delta":
            documents = admit(
                self.documents,
                self.ledger,
                self.settings,
                self.tokenizer,
                self.progress,
                appending=appending,
            )
            batch = Batch(documents, self.lists, self.tokenizer, self.ledger, self.settings, None)
            facts = batch.write(new_batch(draft.data), self.progress, approve)
        else:
            inputs = self.documents, self.settings, self.lists, self.tokenizer
            facts = count_both(
                *inputs, draft.data, ParquetPairs(draft.data), self.progress, approve
            )
            facts["settings"] = asdict(self.settings)
        if not facts["pairs"]:
            raise GloveError(
                "No two words of the vocabulary share a line, so there is nothing to count. Put "
                "each document on one line, use --document file, or lower --min-count."
            )
        return Counts(
            **vars(draft.seal({**facts, "seconds": self.progress.seconds}, self.documents.spark))
        )
