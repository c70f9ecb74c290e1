"""The commands. Each imports what it needs when it runs, so that --help answers at once."""

import json
import signal
import sys
import warnings
from datetime import UTC, datetime
from typing import Any

import click

import dask_renyi
from dask_renyi import settings
from dask_renyi.cli import options
from dask_renyi.errors import InputError, RunError

WORSE, BAD_INPUT, FAILED, INTERRUPTED = 3, 2, 1, 130
_PLAN_OPTIONS = (
    "train",
    "groups",
    "search",
    "workers",
    "memory_limit",
    "client",
    "timeout",
    "trust_inputs",
)


class _Command(click.Command):
    """Every option can also come from DASK_RENYI_<OPTION>, or from --config."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        options.config(self)
        for option in self.params:
            if isinstance(option, click.Option):
                option.envvar = "DASK_RENYI_" + option.opts[0].lstrip("-").replace("-", "_").upper()

    def invoke(self, context: click.Context) -> Any:
        # Schedulers preempt with SIGTERM, which then cleans up as Ctrl-C does.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
        try:
            return super().invoke(context)
        except (InputError, RunError, OSError) as error:
            if isinstance(error, BrokenPipeError):
                raise
            click.echo(f"Error: {error}", err=True)
            sys.exit(BAD_INPUT if isinstance(error, InputError) else FAILED)
        except KeyboardInterrupt:
            click.echo("Interrupted. With --out, the same command resumes.", err=True)
            sys.exit(INTERRUPTED)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(dask_renyi.__version__, prog_name="dask-renyi")
def main() -> None:
    """Precision, recall and per-sample audits of generative models, from their embeddings.

    Exit status: 0 done, 2 bad input or usage, 3 the new model is worse, 1 a failure.
    """


main.command_class = _Command


def _print(as_json: bool, data: Any, words: str) -> None:
    click.echo(json.dumps(data, indent=2, allow_nan=False) if as_json else words)


@main.command()
@options.search
@click.option("--out", help="Where to keep the result store. The same command resumes it.")
@click.option("--reuse", metavar="OLD", help="Take from an earlier result the searches that apply.")
@options.estimate
@click.option("--report", metavar="FILE.html", help="Also write the HTML report.")
@click.option("--history", metavar="FILE", help="Add the figures to this JSON Lines history.")
@click.option("--prometheus", metavar="FILE.prom", help="Write the figures for Prometheus.")
@options.metric_labels
@click.option("--dry-run", is_flag=True, help="Print the plan, and do nothing.")
@options.as_json
def evaluate(
    real: str,
    generated: str,
    report: str | None,
    history: str | None,
    prometheus: str | None,
    metric_labels: dict[str, str],
    dry_run: bool,
    as_json: bool,
    **keywords: Any,
) -> None:
    """Evaluate GENERATED embeddings against REAL ones.

    Each is a Zarr array, a file, a folder or a quoted pattern. FILE#NAME picks an array or column.
    """
    from dask_renyi.report import export, monitoring, text
    from dask_renyi.runtime.location import Location

    if dry_run:
        plan = dask_renyi.plan(real, generated, **{name: keywords[name] for name in _PLAN_OPTIONS})
        _print(as_json, plan, text.plan(plan))
        return
    # Whatever is wrong with these shows now, and not after the work.
    monitoring.check_labels(metric_labels)
    metrics = export.target(prometheus, ".prom") if prometheus else None
    if report:
        export.target(report, ".html", ".htm")
    if history:
        monitoring.read_history(Location.parse(history))
    result = dask_renyi.evaluate(real, generated, **keywords)
    _print(as_json, result.summary(), repr(result))
    if history:
        result.append_history(history)
    if metrics:
        metrics.write(result.prometheus(metric_labels).encode())
    if report:
        result.report(report, history)


@main.command()
@options.search
@click.option("--folder", required=True, help="Holds every night's result, report and metrics.")
@click.option("--name", help="Tonight's name. By default, the date in UTC.")
@options.estimate
@options.min_change
@options.metric_labels
@options.as_json
def nightly(
    folder: str,
    name: str | None,
    min_change: float,
    metric_labels: dict[str, str],
    as_json: bool,
    **keywords: Any,
) -> None:
    """Evaluate, compare with the night before, and write the report, history and metrics."""
    from dask_renyi.report import monitoring, text
    from dask_renyi.runtime.location import Location

    home, name = Location.parse(folder), name or datetime.now(UTC).date().isoformat()
    settings.require("/" not in name, "name", "free of slashes", name)
    settings.require(min_change >= 0, "min_change", "at least 0", min_change)
    monitoring.check_labels(metric_labels)
    history = home / "history.jsonl"
    names = [run["name"] for run in monitoring.read_history(history)]
    earlier = names[: names.index(name)] if name in names else names
    last = dask_renyi.open_result((home / f"{earlier[-1]}.zarr").url) if earlier else None
    result = dask_renyi.evaluate(out=(home / f"{name}.zarr").url, reuse=last, **keywords)
    # Recorded before the comparison, so that a changed reference is refused for one night only.
    result.append_history(history.url, name)
    compared = dask_renyi.compare(last, result, min_change=min_change) if last else None
    result.report((home / f"{name}.html").url, history.url, compared)
    metrics = monitoring.prometheus(
        result.summary(), metric_labels, bool(compared and compared.worse)
    )
    (home / "metrics.prom").write(metrics.encode())
    words = repr(result) + (f"\n\n{text.comparison(compared)}" if compared else "")
    _print(as_json, result.summary() | {"comparison": compared and compared.summary()}, words)
    sys.exit(WORSE if compared and compared.worse else 0)


@main.command()
@options.search
@click.option(
    "--baselines", default="all", help="All, or names and options, as frechet,density:k=10."
)
@options.as_json
def baselines(as_json: bool, **keywords: Any) -> None:
    """Compute published metrics alone, such as the Fréchet distance, density and coverage."""
    from dask_renyi.report import text

    found = dask_renyi.baseline_metrics(**keywords)
    _print(as_json, found, text.baselines(found))


@main.command()
@click.argument("result")
@click.option("--top", default=20, help="How many rows to print.")
@click.option(
    "--select",
    type=click.Choice(settings.SELECTIONS),
    default="all",
    help="Which rows. real, missed and junk are of the real set.",
)
@click.option("--export", metavar="FILE", help="Write the selection as .csv or .parquet.")
@click.option("--write-kept", metavar="OUT.zarr", help="Write the embeddings that are not flagged.")
@click.option("--generated", help="Where those embeddings are now, if they have moved.")
@options.as_json
def audit(
    result: str,
    top: int,
    select: str,
    export: str | None,
    write_kept: str | None,
    generated: str | None,
    as_json: bool,
) -> None:
    """Print the worst samples of a RESULT, or export them."""
    from dask_renyi.report import text

    opened = dask_renyi.open_result(result)
    summary, worst = opened.summary(), opened.worst(top, select)
    if export:
        click.echo(f"Wrote {opened.export(export, select):,} rows to {export}", err=True)
    if write_kept:
        click.echo(
            f"Wrote {opened.write_kept(write_kept, generated):,} rows to {write_kept}", err=True
        )
    data = {name: summary[name] for name in ("audit", "classes", "regions")}
    rows = worst.replace([float("inf"), float("-inf"), float("nan")], None).to_dict("records")
    _print(as_json, data | {"worst": rows}, text.audit(summary, worst))


@main.command()
@click.argument("result")
@options.threshold
@options.as_json
def threshold(result: str, as_json: bool, **keywords: Any) -> None:
    """Flag the samples of a finished RESULT by another threshold."""
    changed = dask_renyi.open_result(result).set_threshold(**keywords)
    _print(as_json, changed.summary(), repr(changed))


@main.command()
@click.argument("result")
@click.option("--html", "-o", metavar="FILE.html", help="By default, RESULT's name with .html.")
@click.option("--history", metavar="FILE", help="Draw the trend of this history.")
@click.option("--against", metavar="OLD", help="Show the comparison with this earlier result.")
def report(result: str, html: str | None, history: str | None, against: str | None) -> None:
    """Write a RESULT's report as one HTML file that needs no network."""
    opened = dask_renyi.open_result(result)
    html = html or result.rstrip("/").removesuffix(".zarr") + ".html"
    opened.report(html, history, dask_renyi.compare(against, opened) if against else None)
    click.echo(html)


@main.command()
@click.argument("old")
@click.argument("new")
@options.min_change
@options.as_json
def compare(old: str, new: str, min_change: float, as_json: bool) -> None:
    """Say whether the NEW result is worse than the OLD. Exit status 3 means that it is."""
    from dask_renyi.report import text

    compared = dask_renyi.compare(old, new, min_change=min_change)
    _print(as_json, compared.summary(), text.comparison(compared))
    sys.exit(WORSE if compared.worse else 0)


@main.command()
@click.argument("source")
@click.argument("out")
def convert(source: str, out: str) -> None:
    """Stream the embeddings in SOURCE into well-chunked Zarr at OUT."""
    rows, columns = dask_renyi.convert(source, out)
    click.echo(f"Wrote {rows:,} rows of {columns:,} columns to {out}")
