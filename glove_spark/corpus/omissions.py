"""Judging what a pass over a corpus met. A task sees only a part of a file, so the driver does."""

from collections import defaultdict

from glove_spark.corpus.input_file import ColumnTally, InputFile, Tally
from glove_spark.errors import GloveError
from glove_spark.progress import Progress
from glove_spark.settings import CorpusSettings


def review_tallies(tallies: list[Tally], settings: CorpusSettings, progress: Progress) -> None:
    """Refuse a column that is not the text, and say what was left out."""
    files: dict[str, list[ColumnTally]] = defaultdict(list)
    for tally in tallies:
        for source, column in tally.columns.items():
            files[source].append(column)
    blank, lacking = [], 0
    for source, parts in sorted(files.items()):
        name, other_keys = parts[0].name, max(part.other_keys for part in parts)
        if 2 * sum(part.items_with_spaces for part in parts) > sum(part.items for part in parts):
            raise GloveError(
                f"In {source}, {name!r} is arrays of strings, most of which hold spaces. Add "
                "--arrays sentences to split those into words, or --arrays tokens to keep each."
            )
        if any(part.is_present for part in parts):
            lacking += sum(part.lacking for part in parts)
        elif other_keys:
            file = InputFile(source, settings, tallies[0])
            file.reject(f"has no {name!r}, but {other_keys}", "Check --text-column")
        else:
            blank.append(source)
    met = [part.absent for parts in files.values() for part in parts if part.is_present]
    if met and (absent := set.intersection(*met)):
        raise GloveError(f"No record has the key {min(absent)!r}. Check --text-column.")
    if first := next((tally.first_skipped for tally in tallies if tally.skipped), None):
        progress.note(f"Skipping bad records. For one, {first}")
    if lacking:
        progress.note(f"{lacking:,} JSON record(s) lack the key of the text, and count as empty")
    if blank:
        progress.note(
            f"The column is absent or all null in {len(blank)} file(s), such as {blank[0]}"
        )
    chosen = {parts[0].name.strip().casefold(): source for source, parts in sorted(files.items())}
    if len(chosen) > 1 and not settings.text_column:
        listed = ", ".join(f"{name!r} of {source}" for name, source in list(chosen.items())[:3])
        progress.note(f"The text was taken from different columns, such as {listed}")
