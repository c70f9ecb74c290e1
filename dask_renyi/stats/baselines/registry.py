"""What a baseline is, what it may ask of the data, and the choice among them."""

import importlib
import inspect
import pkgutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple, Protocol

import numpy as np

from dask_renyi.errors import InputError
from dask_renyi.settings import require

Ids = Mapping[str, np.ndarray]  # Row numbers, by set.
Distance = Callable[[str, int], np.ndarray]  # From a set and a rank, to a distance for each row.


class Undefined(Exception):
    """The metric has no value on these data, for the reason given."""


class Balls(NamedTuple):
    """A ball around each row of `centers`, out to its k-th neighbor in that set."""

    centers: str
    k: int
    strict: bool = False  # Whether a row on the surface is outside.
    clipped: bool = False  # Whether radii above the median are cut to it.
    most: float = np.inf  # A row counts no more balls than this.


class Data(Protocol):
    """The two sets, wherever they are. Passes run on the workers, and none runs twice.

    Functions that are handed in must be importable, and get float64 rows.
    """

    width: int
    seed: int
    kmeans: Callable[[np.ndarray, int, int, int], np.ndarray]  # Rows, count, seed, rounds.
    nearest: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]  # Index, distance.

    def count(self, name: str) -> int: ...

    def draw(self, name: str, count: int) -> np.ndarray:
        """The row numbers of a seeded sample, which is the whole set if that is no larger."""

    def distance(self, queries: str, targets: str, rank: int) -> np.ndarray: ...

    def closest(self, queries: str, targets: str) -> np.ndarray: ...

    def mean(self, name: str, function: Callable[[Distance], np.ndarray]) -> tuple[float, float]:
        """Of a value for each row, as the true neighbors would give it, and its error."""

    def mean_by_closest(
        self, queries: str, targets: str, function: Callable
    ) -> tuple[float, float]:
        """As `mean`, of function(the distance to the closest target, that target's to its own)."""

    def from_table(
        self, queries: str, targets: str, function: Callable, *arguments: Any
    ) -> np.ndarray:
        """Each row's value from function(its neighbors' distances, ...)."""

    def each_row(self, name: str, function: Callable, *arguments: Any) -> np.ndarray: ...

    def total(
        self,
        name: str,
        function: Callable,
        *arguments: Any,
        against: Ids | None = None,
        combine: np.ufunc = np.add,
    ) -> np.ndarray:
        """Combine function(block, ...) over a set. The rows `against` follow the block."""

    def on_rows(self, function: Callable, picks: list[Ids], *arguments: Any) -> list[Any]:
        """function(rows of each set in the pick, ...) for each pick."""

    def moments(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Mean and covariance."""

    def balls_around(self, balls: Balls, /) -> tuple[float, float]:
        """The mean number of those balls that hold a row of the other set, and its error."""

    def own_balls_around(self, balls: Balls, /) -> float:
        """The same for the centers' own set, each ball holding its k nearest rows at most."""

    def ball_realism(self, k: int) -> np.ndarray: ...


@dataclass
class Outcome:
    value: float
    details: dict[str, float] = field(default_factory=dict)
    curves: dict[str, np.ndarray] = field(default_factory=dict)
    generated: dict[str, np.ndarray] = field(default_factory=dict)  # A value for each row.


@dataclass(frozen=True)
class Baseline:
    compute: Callable[..., Outcome]
    balls: Callable[..., Balls] | None  # Declared ahead, so that one pass serves all metrics.
    needs_train: bool

    @property
    def defaults(self) -> dict[str, Any]:
        _, *options = inspect.signature(self.compute).parameters.values()
        return {option.name: option.default for option in options}


_DECLARED: dict[str, Baseline] = {}


def baseline(
    balls: Callable[..., Balls] | None = None, needs_train: bool = False
) -> Callable[[Any], Any]:
    """Declare a metric. The function's name is the metric's, and its keywords are the options."""

    def declare(function: Callable[..., Outcome]) -> Callable[..., Outcome]:
        _DECLARED[function.__name__] = Baseline(function, balls, needs_train)
        return function

    return declare


def declared() -> dict[str, Baseline]:
    package = importlib.import_module(__name__.rpartition(".")[0])
    for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        importlib.import_module(module.name)
    return dict(sorted(_DECLARED.items()))


def corrected(cheap: np.ndarray, ids: np.ndarray, exact: np.ndarray) -> tuple[float, float]:
    """The mean over all rows of a value known exactly only for some, and its standard error."""
    errors = exact - cheap[ids]
    unseen = 1 - len(ids) / len(cheap)
    noise = errors.std() * (unseen / len(ids)) ** 0.5
    return float(cheap.mean(dtype=float) + errors.mean()), float(noise)


def with_error(value: float, error: float) -> Outcome:
    return Outcome(value, {"standard_error": error} if error else {})


def _parse(item: str) -> tuple[str, dict[str, Any]]:
    name, *options = item.strip().split(":")
    try:
        return name, {key: float(value) for key, value in (x.split("=") for x in options)}
    except ValueError:
        raise InputError(f"write a baseline's options as density:k=10; got {item!r}") from None


def choose(
    asked: str | Iterable[str] | Mapping[str, Mapping[str, Any]] | None, has_train: bool
) -> dict[str, dict[str, Any]]:
    """Each chosen metric with all of its options."""
    if isinstance(asked, str):
        asked = [item for item in asked.split(",") if item.strip()]
    given = dict(asked) if isinstance(asked, Mapping) else dict(map(_parse, asked or ()))
    if not given:
        return {}
    known, chosen = declared(), {}
    if given.pop("all", None) is not None:
        given = {name: {} for name in known if has_train or not known[name].needs_train} | given
    for name, options in sorted(given.items()):
        require(name in known, "a baseline", f"all or one of {', '.join(known)}", name)
        if known[name].needs_train and not has_train:
            raise InputError(f"the baseline {name} needs train= (--train)")
        chosen[name] = defaults = known[name].defaults
        for key, value in options.items():
            require(key in defaults, f"an option of {name}", f"one of {list(defaults)}", key)
            whole = isinstance(defaults[key], int)
            valid = (
                isinstance(value, Real)
                and 0 < float(value) < np.inf
                and not (whole and float(value) % 1)
            )
            require(
                valid, f"{name}'s {key}", "a whole number above 0" if whole else "above 0", value
            )
            chosen[name][key] = int(value) if whole else float(value)
    return chosen
