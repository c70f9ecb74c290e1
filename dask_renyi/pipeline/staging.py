"""Stage 1: read each input once, check and fingerprint its rows, and copy them to scratch.

Later stages then never meet odd chunks, slow codecs or a file that changes under them.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import dask
import numpy as np

from dask_renyi.errors import InputError
from dask_renyi.hashing import digest, row_hashes
from dask_renyi.runtime.source import Source
from dask_renyi.runtime.staged import Staged
from dask_renyi.runtime.workers import Threads, Workers

# Between the largest value and a typical step: float32 squares must hold both.
_WIDEST_RANGE = 1e14
_MOST_TASKS = 1024


@dataclass
class Findings:
    """What one block has shown."""

    problem: str | None = None
    digest: int = 0
    peak: tuple[float, int] = (0.0, 0)  # The largest magnitude, and its row.
    step: float = 0.0  # A typical difference between two rows.
    zero_rows: int = 0
    last_filled: int = -1


def inspect(rows: np.ndarray, start: int, name: str, cosine: bool) -> Findings:
    peaks = np.maximum(rows.max(1), -rows.min(1))
    if not np.isfinite(peaks).all():
        row = int(np.argmin(np.isfinite(peaks)))
        column = int(np.argmin(np.isfinite(rows[row])))
        what = "NaN" if np.isnan(rows[row, column]) else "an infinite value"
        return Findings(f"the {name} set has {what} in row {start + row}, column {column}")
    if cosine and not peaks.all():
        row = start + int(np.argmin(peaks))
        return Findings(f"row {row} of the {name} set is all zeros, so it has no cosine distance")
    few = rows[:: max(1, len(rows) // 64)].astype(float)
    steps = np.abs(np.diff(few, axis=0)).max(1, initial=0)
    filled = np.flatnonzero(peaks)
    return Findings(
        digest=digest(row_hashes(rows), start),
        peak=(float(peaks.max()), start + int(peaks.argmax())),
        step=float(np.median(steps[steps > 0])) if steps.any() else 0.0,
        zero_rows=len(rows) - len(filled),
        last_filled=start + int(filled[-1]) if len(filled) else -1,
    )


def stage_rows(rows: np.ndarray, staged: Staged, span: range, cosine: bool) -> list[Findings]:
    findings, sampled = [], []
    for place, number in enumerate(span):
        block = rows[place * staged.block_rows : (place + 1) * staged.block_rows]
        block = np.require(block.reshape(len(block), -1), staged.dtype, ["C", "W", "E"])
        findings.append(inspect(block, number * staged.block_rows, staged.name, cosine))
        if findings[-1].problem:
            return findings
        if cosine:
            block = block / np.abs(block).max(1, keepdims=True)  # Or the squares could overflow.
            block /= np.sqrt(np.einsum("ij,ij->i", block, block))[:, None]
        (staged.folder / f"rows/{number}").save_rows(block)
        sampled.append(block[staged.is_sampled(staged.ids(number), staged.sample_rows)])
    staged.save_sample(span, np.concatenate(sampled))
    return findings


def _stage(read: Callable[[], np.ndarray], *arguments: object) -> list[Findings]:
    """Problems are returned, not raised, so that no task is still writing when we clean up."""
    try:
        return stage_rows(read(), *arguments)  # type: ignore[arg-type]
    except InputError as error:
        return [Findings(str(error))]


def spans(source: Source, staged: Staged, task_bytes: int) -> list[range]:
    """Long enough that a large chunk is not decoded again for every block in it."""
    wanted = max(2 * source.chunk_rows, staged.count / _MOST_TASKS)
    return staged.spans(min(wanted, (task_bytes - source.chunk_bytes) / (4 * staged.row_bytes)))


def _copy(source: Source, staged: Staged, workers: Workers, cosine: bool) -> list[Findings]:
    if (lazy := source.parts[0].array.lazy) is not None:
        blocks = lazy.rechunk((staged.block_rows, *lazy.shape[1:])).to_delayed().ravel()
        calls = [
            dask.delayed(stage_rows)(block, dask.delayed(staged, traverse=False), span, cosine)
            for block, span in zip(blocks, staged.spans(0), strict=True)
        ]
        done = dask.compute(*calls, **workers.dask_options)
    else:
        tasks = []
        for span in spans(source, staged, workers.task_bytes):
            rows = staged.rows_of(span)
            tasks.append((_stage, source.reader(rows.start, rows.stop), staged, span, cosine))
        runner = workers if source.on_workers else Threads(2, 0, workers.progress)
        done = runner.run(f"reading the {staged.name} set", tasks)
    findings = [finding for part in done for finding in part]
    source.check_unchanged()
    for finding in findings:
        if finding.problem:
            raise InputError(finding.problem)
    return findings


def stage(
    sources: Mapping[str, Source],
    planned: Mapping[str, Staged],
    groups: Mapping[str, np.ndarray],
    workers: Workers,
    cosine: bool,
) -> tuple[dict[str, Staged], dict[str, list[Findings]]]:
    findings = {}
    for name, staged in planned.items():
        staged.folder.remove()
        for number in staged.blocks if name in groups else ():
            (staged.folder / f"groups/{number}").save_rows(groups[name][staged.rows_of(number)])
        findings[name] = _copy(sources[name], staged, workers, cosine)
    scale = 1.0 if cosine else _scale(findings)
    sets = {
        name: replace(staged, scale=scale, fingerprint=fingerprint(findings[name]))
        for name, staged in planned.items()
    }
    return sets, findings


def fingerprint(findings: list[Findings]) -> str:
    return f"{sum(finding.digest for finding in findings) % 2**64:016x}"


def _scale(findings: Mapping[str, list[Findings]]) -> float:
    (peak, row), name = max((f.peak, name) for name, part in findings.items() for f in part)
    steps = [f.step for part in findings.values() for f in part if f.step]
    step = float(np.median(steps)) if steps else peak or 1.0
    if peak > _WIDEST_RANGE * step:
        raise InputError(
            f"row {row} of the {name} set holds a value of size {peak:.3g}, while rows typically "
            f"differ by {step:.3g}. Is it a fill value? Remove the row, or center the data"
        )
    exponent = round(math.log2(step))
    return 1.0 if abs(exponent) <= 6 else 2.0 ** -max(exponent, -1000 if step < 1e-45 else -126)
