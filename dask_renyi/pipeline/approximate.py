"""Approximate search, second half: route rows to shards, search each shard, merge the answers.

Within the probed cells the search is exact, so how the cells are sharded cannot change the table.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from dask_renyi.pipeline import memory, table
from dask_renyi.pipeline.job import Job
from dask_renyi.pipeline.table import Pair
from dask_renyi.runtime.location import Location
from dask_renyi.runtime.packing import Arrays
from dask_renyi.runtime.staged import Staged
from dask_renyi.runtime.workers import Task
from dask_renyi.search import cells, nearest
from dask_renyi.search.probing import Probing
from dask_renyi.search.resident import search_visits
from dask_renyi.search.shards import Shards, cut
from dask_renyi.search.tiles import Points, Tiles, pack

# With few shards, each picks its rows from the staged blocks. With more, that would read every
# block once for each shard, so the rows travel in the parcels instead.
MOST_SHARDS_PICKING = 12
_TASKS_PER_SLOT = 2
# Of a task's memory. A query starts afresh in each shard, so few shards are best.
_TARGET_SHARE, _QUERY_SHARE = 0.85, 0.12
_MOST_VISITS = 5e10  # Pairs of rows for one task: about a minute's work.


@dataclass(frozen=True)
class Layout:
    """The search of one target set, cut to fit tasks of `task_bytes`."""

    job: Job
    name: str
    shard_rows: int
    task_bytes: int
    shard_count: int
    least_spans: int  # Of each set's queries, so that every worker can have some.

    @classmethod
    def fit(cls, job: Job, name: str, sizes: np.ndarray, task_bytes: int, slots: float) -> "Layout":
        task_bytes = task_bytes >> 24 << 24  # Rounded, so that a resumed run finds its files.
        rows = int(_TARGET_SHARE * task_bytes / memory.target_bytes(job.sets[name]))
        least_spans = 4 ** math.ceil(math.log(max(slots, 4), 4))
        return cls(job, name, rows, task_bytes, cut(sizes, rows).total, least_spans)

    @property
    def folder(self) -> Location:
        return self.job.scratch / f"{self.name}/shards-{self.shard_rows}-{self.least_spans}"

    @property
    def carries_rows(self) -> bool:
        return self.shard_count > MOST_SHARDS_PICKING

    def spans(self, name: str, probes: int = 0) -> list[range]:
        staged = self.job.sets[name]
        each = memory.query_bytes(staged, self.job.search.n_neighbors) + 40 * probes
        # A parcel that carries rows is in memory twice while it is unpacked.
        share = _QUERY_SHARE / (2 if self.carries_rows else 1)
        return staged.spans(min(share * self.task_bytes / each, staged.count / self.least_spans))

    def plan(self) -> tuple[Arrays, Shards]:
        plan = self.job.load(f"{self.name}/plan")
        return plan, cut(plan["sizes"], self.shard_rows)

    def parcel(self, rows: np.ndarray | None, owners: np.ndarray, who: np.ndarray) -> Arrays:
        carried = {} if rows is None else {"rows": rows[who]}
        return {"who": who, "owners": owners[who], **carried}


def _unpack(staged: Staged, span: range, parcel: Arrays, out: np.ndarray, at: np.ndarray) -> None:
    if "rows" in parcel:
        out[at] = parcel.pop("rows")
    else:
        staged.pick(staged.rows_of(span).start + parcel["who"], out, at)


def deal(layout: Layout, span: range) -> None:
    """Send each target to the shard of its cell."""
    job, (plan, shards) = layout.job, layout.plan()
    staged = job.sets[layout.name]
    home = np.concatenate([(job.scratch / f"{layout.name}/homes/{n}").load_rows() for n in span])
    needed = np.flatnonzero(home >= 0)
    pieces = shards.piece_of(plan["renumbered"][home[needed]], staged.ids(span)[needed])
    rows, owners = staged.rows(span) if layout.carries_rows else None, staged.owners(span)
    split = list(shards.split(needed, pieces))
    # Apart from the rows, so that a shard can lay itself out before it loads any.
    (layout.folder / f"pieces/{span.start}").save_parcels({"pieces": its} for _, its in split)
    parcels = (layout.parcel(rows, owners, who) for who, _ in split)
    (layout.folder / f"targets/{span.start}").save_parcels(parcels)


def route(layout: Layout, pair: Pair, span: range, rule: Probing) -> None:
    """Send each query to every shard that holds a cell that it probes."""
    staged, (plan, shards) = layout.job.sets[pair.queries], layout.plan()
    blocks = (rule.probes(staged.block(number), plan["centroids"]) for number in span)
    counts, probed = (np.concatenate(parts) for parts in zip(*blocks, strict=True))
    rows, owners = staged.rows(span) if layout.carries_rows else None, staged.owners(span)

    def parcels() -> Iterator[Arrays]:
        for visitors, visited in shards.split(*shards.visits(counts, probed)):
            first = np.diff(visitors, prepend=-1) > 0
            visits = {"visitors": np.cumsum(first, dtype=np.int32) - 1, "visited": visited}
            yield layout.parcel(rows, owners, visitors[first]) | visits if len(visitors) else {}

    (layout.folder / f"{pair}/queries/{span.start}").save_parcels(parcels())


def _load_shard(layout: Layout, shard: int, copies: int) -> Tiles:
    staged, (_, shards) = layout.job.sets[layout.name], layout.plan()
    spans = layout.spans(layout.name)
    parts = [(layout.folder / f"pieces/{s.start}").load_parcel(shard)["pieces"] for s in spans]
    pieces = np.concatenate(parts)
    places = np.empty(len(pieces), np.int64)
    places[np.argsort(pieces, kind="stable")] = np.arange(len(pieces))
    rows = np.empty((len(pieces), staged.width), staged.dtype)
    targets = Points(rows, np.empty_like(places), np.empty_like(places))
    for span, at in zip(spans, np.split(places, np.cumsum([len(p) for p in parts])), strict=False):
        parcel = (layout.folder / f"targets/{span.start}").load_parcel(shard)
        _unpack(staged, span, parcel, rows, at)
        targets.ids[at] = staged.rows_of(span).start + parcel["who"]
        targets.owners[at] = parcel["owners"]
    pieces, needed = np.sort(pieces), np.flatnonzero(cells.needed_copies(rows, copies))
    if len(needed) < len(rows):
        for start in range(0, len(needed), 4096):  # Closing the gaps in place saves a whole copy.
            moved = needed[start : start + 4096]
            rows[start : start + len(moved)] = rows[moved]
        targets = Points(rows[: len(needed)], targets.ids[needed], targets.owners[needed])
    count = shards.shard_pieces[shard + 1] - shards.shard_pieces[shard]
    return pack(targets, np.bincount(pieces[needed], minlength=count))


def search_shard(
    layout: Layout, shard: int, work: Mapping[Pair, list[range]], done: Location
) -> None:
    """Answer the queries of some spans from one shard. One object holds all the answers."""
    job = layout.job
    tiles = _load_shard(layout, shard, table.most_copies(job, next(iter(work))))

    def answers() -> Iterator[Arrays]:
        for pair, spans in work.items():
            staged = job.sets[pair.queries]
            for span in spans:
                parcel = (layout.folder / f"{pair}/queries/{span.start}").load_parcel(shard)
                yield _answer(job, staged, span, parcel, tiles) if parcel else {}

    done.save_parcels(answers())


def _answer(job: Job, staged: Staged, span: range, parcel: Arrays, tiles: Tiles) -> Arrays:
    who = parcel["who"]
    rows = np.empty((len(who), staged.width), staged.dtype)
    _unpack(staged, span, parcel, rows, np.arange(len(who)))
    keys = nearest.empty(len(who), job.search.n_neighbors)
    queries = Points(rows, who, parcel["owners"])
    search_visits(keys, queries, tiles, parcel["visitors"], parcel["visited"])
    return {"who": who, "keys": keys}


def merge(layout: Layout, pair: Pair, span: range, lane: str, place: int) -> None:
    job = layout.job
    keys = nearest.empty(len(job.sets[pair.queries].ids(span)), job.search.n_neighbors)
    for shard in range(layout.shard_count):
        if answer := (layout.folder / f"answers/{lane}/{shard}").load_parcel(place):
            nearest.merge(keys, answer["who"], answer["keys"])
    table.write(job, pair, span, keys)


@dataclass
class Stages:
    """Tasks, each with what proves it done: a file, or a part of the table."""

    routing: list[tuple[Location, Task]]
    searching: list[tuple[Location, Task]]
    merging: list[tuple[Pair, range, Task]]


def stages(layout: Layout, rules: Mapping[Pair, Probing], cell_rows: float, slots: float) -> Stages:
    folder, sets = layout.folder, layout.job.sets
    work = [(pair, span) for pair in rules for span in layout.spans(pair.queries, rules[pair].most)]
    routing: list[tuple[Location, Task]] = [
        (folder / f"{pair}/queries/{span.start}", (route, layout, pair, span, rules[pair]))
        for pair, span in work
    ]
    for span in layout.spans(layout.name):
        routing.append((folder / f"targets/{span.start}", (deal, layout, span)))
    # Lanes split the queries too, since far-apart sets send every query to a few shards.
    visits = sum(sets[pair.queries].count * rule.mean * cell_rows for pair, rule in rules.items())
    wanted = max(_TASKS_PER_SLOT * slots, min(visits / _MOST_VISITS, 32 * slots))
    lanes = int(np.clip(np.ceil(wanted / layout.shard_count), 1, len(work)))
    planned = Stages(routing, [], [])
    for number in range(lanes):
        lane, its = f"{number}-of-{lanes}", dict[Pair, list[range]]()
        for place, (pair, span) in enumerate(work[number::lanes]):
            its.setdefault(pair, []).append(span)
            planned.merging.append((pair, span, (merge, layout, pair, span, lane, place)))
        for shard in range(layout.shard_count):
            done = folder / f"answers/{lane}/{shard}"
            planned.searching.append((done, (search_shard, layout, shard, its, done)))
    return planned
