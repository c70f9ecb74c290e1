"""Figures for unattended runs: a history in JSON Lines, and Prometheus' text format."""

import json
import re
from datetime import UTC, datetime
from typing import Any

from dask_renyi.errors import InputError
from dask_renyi.report.wording import Summary
from dask_renyi.result.objects import Evaluation
from dask_renyi.runtime.lease import in_turn
from dask_renyi.runtime.location import Location
from dask_renyi.runtime.output import short_hash
from dask_renyi.settings import JUDGED

_SIDE_GAUGES = {
    "divergence": "Rényi divergence in nats; 0 is best",
    "saturated": "1 if the true divergence may be infinite",
    "share": "Share that cannot be told from the other set; 1 is best",
    "gap": "Excess mean log neighbor distance; 0 is best",
}
_RATES = ("outlier_rate", "copy_rate", "repeat_rate", "missed_rate")


def read_history(file: Location) -> list[dict[str, Any]]:
    try:
        runs = [json.loads(line) for line in file.read().splitlines() if line.strip()]
        if all(isinstance(run, dict) and {"run", "name", *JUDGED} <= run.keys() for run in runs):
            return runs
    except FileNotFoundError:
        return []
    except (ValueError, IsADirectoryError):
        pass
    raise InputError(f"{file} is not a dask-renyi history; choose another place")


def append_history(file: Location, result: Evaluation, name: str | None) -> None:
    """Object stores cannot append, so the file is replaced whole."""
    summary, store = result.summary(), result.stored.location
    now = datetime.now(UTC).isoformat(timespec="seconds")
    name = name or (store.name.removesuffix(".zarr") if store else now)
    key = short_hash([result.stored.record["identity"], name])
    entry = (
        {"run": key, "name": name, "time": now, "store": store and store.url}
        | {side: summary[side] for side in JUDGED}
        | {rate: summary["audit"][rate] for rate in _RATES}
        | {"baselines": summary["baselines"]}
    )
    with in_turn(file) as lease:
        runs = read_history(file)
        if all(run["run"] != key for run in runs):
            lines = [json.dumps(run, allow_nan=False) + "\n" for run in (*runs, entry)]
            lease.confirm()
            file.write("".join(lines).encode())


def check_labels(labels: dict[str, str]) -> None:
    for name in labels:
        if not re.fullmatch(r"[a-zA-Z][a-zA-Z0-9_]*", name) or name in ("side", "metric"):
            raise InputError(f"{name!r} cannot be a label's name: use letters, digits and _")


def prometheus(summary: Summary, labels: dict[str, str], worse: bool | None = None) -> str:
    from prometheus_client import CollectorRegistry, Gauge, generate_latest

    check_labels(labels)
    registry = CollectorRegistry()

    def gauge(name: str, meaning: str, values: dict[str, Any], by: str | None = None) -> None:
        metric = Gauge(
            f"dask_renyi_{name}", meaning, [*labels, *filter(None, [by])], registry=registry
        )
        for key, value in values.items():
            its = labels | ({by: key} if by else {})
            missing = "inf" if name == "divergence" else "nan"
            (metric.labels(**its) if its else metric).set(
                float(missing if value is None else value)
            )

    for name, meaning in _SIDE_GAUGES.items():
        gauge(name, meaning, {side: summary[side][name] for side in JUDGED}, "side")
    for rate in _RATES:
        gauge(rate, f"The audit's {rate.replace('_', ' ')}", {"": summary["audit"][rate]})
    if summary["baselines"]:
        gauge("baseline", "A published metric", summary["baselines"], "metric")
    if worse is not None:
        gauge("worse", "1 if the model is worse than in the run before", {"": worse})
    return generate_latest(registry).decode()
