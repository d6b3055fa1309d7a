"""The ``glove-spark`` command."""

from typing import Any

import click

from glove_spark import __version__
from glove_spark.cli import exchange, jobs, plan, queries, scores
from glove_spark.cli.tables import printable
from glove_spark.errors import GloveError


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        """Show the problems that users can fix as messages, and not as traces."""
        try:
            return super().invoke(ctx)
        except GloveError as error:
            lines = map(printable, str(error).split("\n"))
            raise click.ClickException("\n".join(lines)) from error
        except MemoryError as error:
            raise click.ClickException(
                f"Out of memory ({error}). Use a smaller --dim or --max-vocab."
            ) from error
        except BrokenPipeError:
            raise  # click ends quietly when a reader such as `head` has had enough.
        except OSError as error:
            raise click.ClickException(
                f"{error}. Check the path, its permissions and the free space there."
            ) from error


@click.group(
    cls=_Commands,
    commands=[
        jobs.run,
        jobs.count,
        jobs.train,
        jobs.svd,
        exchange.subwords,
        jobs.embed,
        plan.plan,
        exchange.export,
        exchange.import_,
        queries.info,
        scores.evaluate,
        queries.neighbors,
        queries.analogy,
        queries.ratios,
        scores.report,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="glove-spark")
def main() -> None:
    """GloVe word vectors from web-scale text, on Apache Spark."""
