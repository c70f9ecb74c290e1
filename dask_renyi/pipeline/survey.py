"""Approximate search, first half: train each set's cells, and find how many to probe.

All of it follows from the data and the seed, so the table is the same on any cluster.
"""

import numpy as np

from dask_renyi.hashing import row_hashes
from dask_renyi.pipeline import memory, table
from dask_renyi.pipeline.job import Job, combined, keep, reduce
from dask_renyi.pipeline.table import Pair
from dask_renyi.runtime.packing import Arrays
from dask_renyi.runtime.staged import Staged
from dask_renyi.runtime.workers import Workers
from dask_renyi.search import cells, nearest, probing
from dask_renyi.search.resident import search_all
from dask_renyi.search.tiles import Points

TRIALS = 1000
MOST_PROBED = 0.3  # Past this share of the cells, exact search is as quick.


def cell_count(staged: Staged) -> int:
    return max(1, int(min(4 * staged.count**0.5, staged.count**0.75 / 20, staged.count / 256)))


def _training_rows(staged: Staged) -> int:
    return min(3 * cells.SAMPLE_PER_CELL * cell_count(staged), staged.sample_rows - 2 * TRIALS)


def districts(staged: Staged) -> int:
    """Cells are trained a district at a time, so that no task needs the whole sample."""
    return -(-_training_rows(staged) * 4 * staged.width // (3 * memory.FIT_BYTES // 2))


def _train_districts(staged: Staged) -> Arrays:
    count = districts(staged)
    sample = staged.sample(min(256 * count, memory.FIT_BYTES / (4 * staged.width)))["rows"]
    return {"centroids": cells.in_chain(cells.train(sample, count, staged.seed))}


def _train_cells(job: Job, name: str, district: int) -> Arrays:
    staged, centers = job.sets[name], job.load(f"{name}/districts")["centroids"]
    parts = (staged.sample(_training_rows(staged), part)["rows"] for part in staged.sample_parts())
    sample = np.concatenate([rows[cells.closest(rows, centers) == district] for rows in parts])
    if len(sample) == 0:
        return {"centroids": sample}
    sample = sample[cells.distinct(sample)]
    count = -(-len(sample) * cell_count(staged) // _training_rows(staged))
    return {"centroids": cells.in_chain(cells.train_finely(sample, count, staged.seed))}


def centroids(job: Job, name: str) -> np.ndarray:
    parts = range(districts(job.sets[name]))
    return np.concatenate([job.load(f"{name}/cells/{part}")["centroids"] for part in parts])


def _draw_trials(staged: Staged) -> Arrays:
    """Distinct rows, and how often each was drawn.

    They come from the far end of the sample, since the rows that trained the cells are easy.
    """
    drawn = Points(**staged.sample(staged.sample_rows, skipped=staged.sample_rows - 2 * TRIALS))
    _, firsts, counts = np.unique(row_hashes(drawn.rows), return_index=True, return_counts=True)
    chosen = np.argsort(-counts, kind="stable")[:TRIALS]
    return drawn.take(firsts[chosen])._asdict() | {"weights": counts[chosen]}


def _survey_span(job: Job, name: str, pairs: list[Pair], span: range) -> Arrays:
    """Give each target its cell, and answer the trial queries exactly among these targets."""
    staged, centers = job.sets[name], centroids(job, name)
    drawn = [Points(**(job.scratch / f"{p.queries}/trials").load(Points._fields)) for p in pairs]
    trials = Points(*map(np.concatenate, zip(*drawn, strict=True)))
    keys = nearest.empty(len(trials.ids), job.search.n_neighbors)
    homes, copies = [], table.most_copies(job, pairs[0])
    step = max(1, 2 * memory.FIT_BYTES // (memory.target_bytes(staged) * staged.block_rows))
    for start in span[::step]:
        targets = table.points(staged, range(start, min(start + step, span.stop)))
        home = cells.closest(targets.rows, centers)
        homes.append(np.where(cells.needed_copies(targets.rows, copies), home, -1))
        search_all(keys, trials, targets, copies)
    home, first = np.concatenate(homes), staged.rows_of(span).start
    for place, number in enumerate(span):
        part = home[place * staged.block_rows : (place + 1) * staged.block_rows]
        (job.scratch / f"{name}/homes/{number}").save_rows(part)
    found = {"sizes": np.bincount(home[home >= 0], minlength=len(centers))}
    ends = np.cumsum([len(its.ids) for its in drawn])
    for pair, its in zip(pairs, np.split(keys, ends[:-1]), strict=True):
        found[f"keys {pair}"] = its
        found[f"cells {pair}"] = home.take(nearest.rows_of(its) - first, mode="clip")
    return found


def _join(one: Arrays, other: Arrays) -> Arrays:
    joined = {"sizes": one["sizes"] + other["sizes"]}
    for pair in (name.removeprefix("keys ") for name in one if name.startswith("keys ")):
        keys = one[f"keys {pair}"]
        best = np.argsort(np.hstack([keys, other[f"keys {pair}"]]), axis=1)[:, : keys.shape[1]]
        for name in (f"keys {pair}", f"cells {pair}"):
            joined[name] = np.take_along_axis(np.hstack([one[name], other[name]]), best, axis=1)
    return joined


def _choose_probes(job: Job, name: str, pairs: list[Pair], parts: list[str]) -> Arrays:
    found = combined(job, parts, _join)
    used = found["sizes"] > 0
    centers, renumbered = centroids(job, name)[used], np.cumsum(used) - 1
    plan = {"centroids": centers, "sizes": found["sizes"][used], "renumbered": renumbered}
    most = int(np.clip(MOST_PROBED * len(centers), 1, 1024))
    for pair in pairs:
        trials = job.load(f"{pair.queries}/trials")
        probed, remoteness = probing.candidates(trials["rows"], centers, most)
        matches = renumbered[found[f"cells {pair}"]][:, :, None] == probed[:, None]
        ranks = np.where(matches.any(2), matches.argmax(2), len(centers))
        least = probing.least_probes(plan["sizes"], table.most_copies(job, pair))
        if rule := probing.choose(ranks, remoteness, trials["weights"], least):
            plan[f"probing {pair}"] = np.array(rule)
        plan[f"truth {pair}"] = found[f"keys {pair}"]
    return plan


def outcome(job: Job, name: str) -> tuple[np.ndarray, dict[Pair, probing.Probing]]:
    """A set's cell sizes, and a rule for each search of it that probing can speed up."""
    plan, rules = (job.scratch / f"{name}/plan").load(("sizes", "probing")), {}
    for pair in table.pairs(job.sets):
        if f"probing {pair}" in plan:
            least, most, reach, mean = plan[f"probing {pair}"].tolist()
            rules[pair] = probing.Probing(int(least), int(most), reach, mean)
    return plan["sizes"], rules


def survey(job: Job, workers: Workers, pairs: list[Pair]) -> None:
    """Leave, for each target set, `<set>/plan`: its cells, and the searches' probing rules."""
    asked = {name: [p for p in pairs if p.targets == name] for name in {p.targets for p in pairs}}
    sets = job.sets
    dividers = {f"{name}/districts": (_train_districts, sets[name]) for name in asked}
    drawers = {f"{pair.queries}/trials": (_draw_trials, sets[pair.queries]) for pair in pairs}
    keep(job, workers, "sampling", dividers | drawers)
    trainers = {
        f"{name}/cells/{district}": (_train_cells, job, name, district)
        for name in asked
        for district in range(districts(sets[name]))
    }
    keep(job, workers, "training cells", trainers)
    surveys = {
        name: {
            f"{name}/survey/{span.start}": (_survey_span, job, name, its, span)
            for span in job.spans(name)
        }
        for name, its in asked.items()
    }
    parts = reduce(job, workers, "surveying", surveys, _join)
    planners = {f"{n}/plan": (_choose_probes, job, n, its, parts[n]) for n, its in asked.items()}
    keep(job, workers, "choosing probes", planners)
