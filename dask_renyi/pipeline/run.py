"""One run from start to finish: check, claim `out`, stage, search, analyze, and mark finished."""

import tempfile
import warnings
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import asdict, replace
from typing import Any

from dask_renyi.errors import InputError
from dask_renyi.pipeline import mistakes, staging, table
from dask_renyi.pipeline.job import Job
from dask_renyi.pipeline.request import Request
from dask_renyi.pipeline.search import fill_table
from dask_renyi.pipeline.table import Pair
from dask_renyi.result.stored import Stored
from dask_renyi.runtime import notes, output, resources
from dask_renyi.runtime.location import Location
from dask_renyi.runtime.staged import Staged
from dask_renyi.runtime.store import Record, Store
from dask_renyi.runtime.task import full_disk_explained
from dask_renyi.runtime.workers import Workers
from dask_renyi.settings import REAL, Search


def execute(request: Request) -> Stored:
    request.check()
    places = [place for source in request.sources.values() for place in source.locations]
    if request.out:
        output.check_target(request.out, places)
    old = [Store(request.reuse)] if request.reuse else []
    earlier = [(store, store.finished_record()) for store in old]
    for source in request.sources.values():
        source.check_whole()
    with full_disk_explained(), ExitStack() as stack:
        out = request.out
        if out is None:
            out = output.temporary(
                request.scratch, stack.enter_context(tempfile.TemporaryDirectory())
            )
            stack.callback(out.remove)
        with output.claim(out, request.scratch if request.out else None) as claimed:
            _fill(request, claimed, earlier)
        return Stored.open(out) if request.out else Stored.load(out)


def _fill(request: Request, claimed: output.Output, earlier: list[tuple[Store, Record]]) -> None:
    settings = asdict(request.search) | request.settings
    overwrite = request.overwrite or _only_adds_baselines(claimed.found["identity"], settings)
    claimed.refuse_other({"settings": settings}, overwrite)
    with resources.start(request.resources, request.least_task_bytes()) as workers:
        workers.require_access(claimed.work, claimed.scratch)
        sets = _stage(request, claimed.scratch, workers)
        identity = {"settings": settings, "inputs": _describe(request, sets)}
        claimed.refuse_other({"inputs": identity["inputs"]}, request.overwrite)
        if claimed.found["finished"]:
            try:
                earlier.append((claimed.final, claimed.final.finished_record()))
                if claimed.found["identity"] == identity and not request.overwrite:
                    return
            except InputError:  # Damaged, so there is nothing to take from it.
                if not request.overwrite:
                    raise
        claimed.begin(identity)
        reusable = _reusable(identity, earlier, request.reuse)
        # What is reused decides which searches the survey covers.
        key = output.short_hash([identity, sorted(reusable), sets[REAL].dtype.name])
        job = Job(sets, claimed.store, claimed.scratch / key, request.search)
        record: Record = {"search": fill_table(job, workers, reusable)}
        record["addresses"] = {name: source.address for name, source in request.sources.items()}
        job = replace(job, searches=record["search"])
        if request.analyze:
            _check_unchanged(request)
            record["summary"] = request.analyze(job, workers)
        _check_unchanged(request)
        claimed.finish(record)


def _only_adds_baselines(stored: Record | None, settings: Record) -> bool:
    """Such a run loses nothing that the store holds, so it needs no leave to replace it."""
    if stored is None or "baselines" not in stored["settings"].keys() & settings.keys():
        return False
    asked = settings["baselines"]
    kept = {name: asked.get(name) for name in stored["settings"]["baselines"]}
    return settings | {"baselines": kept} == stored["settings"]


def _check_unchanged(request: Request) -> None:
    for source in request.sources.values():
        source.check_unchanged()


def _stage(request: Request, scratch: Location, workers: Workers) -> dict[str, Staged]:
    cosine = request.search.metric == "cosine"
    planned = request.planned(scratch)
    sets, findings = staging.stage(request.sources, planned, request.groups, workers, cosine)
    if not request.trust_inputs:
        mistakes.check_endings(sets, findings)
        workers.run("checking", [(mistakes.check_samples, sets)])
    return sets


def _describe(request: Request, sets: Mapping[str, Staged]) -> Record:
    return {
        name: {"rows": staged.count, "columns": staged.width, "fingerprint": staged.fingerprint}
        | {f"{kind}s": notes.fingerprint(its) for kind, its in request.notes.get(name, {}).items()}
        for name, staged in sets.items()
    }


def _search_identity(identity: Record, pair: Pair) -> list[Any]:
    """Everything that decides one search's answer."""
    keys = ("rows", "columns", "fingerprint", "groups")
    inputs = [[identity["inputs"].get(name, {}).get(key) for key in keys] for name in pair]
    return [inputs, [identity["settings"][name] for name in Search.__dataclass_fields__]]


def _reusable(
    identity: Record, earlier: list[tuple[Store, Record]], reuse: Location | None
) -> dict[Pair, tuple[Store, Record]]:
    found = {}
    for store, record in earlier:
        for pair in table.pairs(identity["inputs"]):
            if _search_identity(record["identity"], pair) == _search_identity(identity, pair):
                found[pair] = (store, record["search"][str(pair)] | {"reused": True})
    if reuse and not found:
        _explain_no_reuse(reuse, earlier[0][1]["identity"], identity)
    return found


def _explain_no_reuse(reuse: Location, old: Record, new: Record) -> None:
    def relevant(identity: Record) -> Record:
        settings = {name: identity["settings"][name] for name in Search.__dataclass_fields__}
        return settings | {"the real set's": identity["inputs"][REAL]}

    changes = "; ".join(output.differences(relevant(old), relevant(new)))
    warnings.warn(f"nothing in {reuse} applies, so all is searched afresh: {changes}", stacklevel=6)
