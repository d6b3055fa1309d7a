"""Pictures of the results of `benchmarks.compare`."""

import json
from pathlib import Path

import click
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, PercentFormatter, ScalarFormatter

_OURS, _PEERS = "#0b6bcb", "#666666"


@click.command()
@click.argument("results", type=click.Path(exists=True, path_type=Path))
@click.argument("picture", type=click.Path(path_type=Path))
def main(results: Path, picture: Path) -> None:
    """Draw accuracy against time and against partitions, from the JSON in RESULTS."""
    runs = json.loads(results.read_text())
    peers = [run for run in runs if not run["name"].startswith("glove-spark")]
    by_epochs, by_partitions = (
        sorted((run for run in runs if key in run), key=lambda run: run[key])
        for key in ("epochs", "partitions")
    )
    figure = Figure(figsize=(11, 4.2), layout="constrained")
    time, scale = figure.subplots(1, 2, sharey=True, width_ratios=(3, 2))

    def label(text: str, x: float, y: float, colour: str, rise: int = -3) -> None:
        time.annotate(text, (x, y), (7, rise), textcoords="offset points", color=colour, size=9)

    points = [(run["seconds"], run["scores"]["analogies"]) for run in by_epochs]
    time.plot(*zip(*points, strict=True), "o-", color=_OURS, label="glove-spark")
    for run, (x, y) in zip(by_epochs, points, strict=True):
        label(f"{run['epochs']} epochs", x, y, _OURS)
    for number, run in enumerate(peers):
        x, y = run["seconds"], run["scores"]["analogies"]
        time.plot(x, y, "s", color=_PEERS)
        label(run["name"], x, y, _PEERS, rise=-12 if number % 2 == 0 else 5)
    time.set(xscale="log", xlabel="Seconds from text to vectors", ylabel="Analogies right")
    time.set_xlim(right=5 * max(run["seconds"] for run in runs))
    time.set_ylim(bottom=0)
    time.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    time.legend(loc="upper right", frameon=False)

    counts = [run["partitions"] for run in by_partitions]
    scale.plot(counts, [run["scores"]["analogies"] for run in by_partitions], "o-", color=_OURS)
    if peers:
        best = max(run["scores"]["analogies"] for run in peers)
        scale.axhline(best, color=_PEERS, linestyle="--", label="Best peer, on one machine")
        scale.legend(loc="lower right", frameon=False)
    scale.set(xscale="log", xlabel="Partitions", xticks=counts)
    for axes in (time, scale):
        axes.xaxis.set_major_formatter(ScalarFormatter())
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    figure.savefig(picture, dpi=110)


if __name__ == "__main__":
    main()
