"""Options that several commands share. Each maps to the Python argument of the same name."""

import tomllib
from collections.abc import Callable
from typing import IO, Any

import click

from dask_renyi import settings

Decorator = Callable[[Any], Any]


def together(*decorators: Decorator) -> Decorator:
    def decorate(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def _by_side(
    _: click.Context, __: click.Parameter, values: tuple[str, ...]
) -> dict[str, str] | None:
    named: dict[str, str] = {}
    for value in values:
        side, _equals, file = value.partition("=")
        named |= {side: file} if side in settings.SIDES else {settings.GENERATED: value}
    return named or None


def _note(name: str, meaning: str) -> Decorator:
    return click.option(
        f"--{name}", multiple=True, metavar="[real=]FILE", callback=_by_side, help=meaning
    )


def _number_or_word(_: click.Context, __: click.Parameter, value: str) -> float | str:
    return value if value.isalpha() else click.FLOAT(value)


def _labels(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    return dict(value.partition("=")[::2] for value in values)


def read_config(context: click.Context, _: click.Parameter, file: IO[bytes] | None) -> None:
    """A TOML file of options, spelled as on the command line without the dashes."""
    if file is None:
        return
    try:
        given = {name.replace("_", "-"): value for name, value in tomllib.load(file).items()}
    except ValueError as error:
        raise click.BadParameter(f"{file.name} is not TOML: {error}") from error
    group = context.find_root().command
    commands = getattr(group, "commands", {}).values()
    known = {flag.lstrip("-") for c in commands for option in c.params for flag in option.opts}
    if unknown := sorted(given.keys() - known):
        raise click.BadParameter(f"{file.name} has unknown options: {', '.join(unknown)}")
    context.default_map = {
        option.name: [value] if option.multiple and isinstance(value, str) else value
        for option in context.command.params
        for flag in option.opts
        if option.name and (value := given.get(flag.lstrip("-"))) is not None
    }


config = click.option(
    "--config",
    type=click.File("rb"),
    is_eager=True,
    expose_value=False,
    callback=read_config,
    help="Read options from a TOML file.",
)
as_json = click.option(
    "--json", "as_json", is_flag=True, help="Print strict JSON and nothing else."
)
min_change = click.option(
    "--min-change",
    default=settings.LEAST_CHANGE,
    help="The least rise in a gap or the copy rate that matters.",
)
metric_labels = click.option(
    "--metric-label",
    "metric_labels",
    multiple=True,
    metavar="NAME=VALUE",
    callback=_labels,
    help="A label for the Prometheus metrics.",
)
threshold = together(
    click.option("--fdr", default=0.05, help="Flag samples at this false discovery rate."),
    click.option("--outlier-rate", type=float, help="Flag this share of the samples instead."),
    click.option("--realism-cut", type=float, help="Flag all samples below this realism instead."),
)
estimate = together(
    click.option("--alpha", default=2.0, help="The divergence's order. 1 is Kullback-Leibler."),
    click.option("--k", default=5, help="The neighbor rank for the estimator and the gap."),
    click.option("--estimator", type=click.Choice(settings.ESTIMATORS), default="calibrated"),
    click.option(
        "--dimension",
        default="ambient",
        callback=_number_or_word,
        help="For poczos-schneider: ambient, intrinsic or a number.",
    ),
    threshold,
    click.option(
        "--baselines", default="", help="Published metrics: all, or as frechet,density:k=10."
    ),
    _note("ids", "The rows' names. Give it twice to describe both sets."),
    _note("labels", "The rows' classes."),
    _note("images", "Paths of the rows' pictures, for the report."),
    _note("texts", "The rows' texts, for the report."),
)
search = together(
    click.argument("real"),
    click.argument("generated"),
    click.option("--train", help="A training set to check for copies."),
    _note("groups", "The rows' groups, where rows are not independent."),
    click.option("--search", type=click.Choice(settings.SEARCHES), default="auto"),
    click.option("--metric", type=click.Choice(settings.METRICS), default="euclidean"),
    click.option("--seed", default=0),
    click.option("--trust-inputs", is_flag=True, help="Accept inputs that look like a mistake."),
    click.option(
        "--overwrite", is_flag=True, help="Replace another result, once this one is done."
    ),
    click.option("--scratch", help="Where to keep temporary files. By default, in the result."),
    click.option("--workers", type=int, help="Start this many local worker processes."),
    click.option("--memory-limit", metavar="SIZE", help="For each worker, such as 2GiB."),
    click.option("--scheduler", "client", metavar="ADDRESS", help="Use this Dask scheduler."),
    click.option(
        "--timeout", default=60.0, help="Seconds to wait while the cluster has no worker."
    ),
    click.option("--progress/--no-progress", default=True, help="Show progress on stderr."),
)
