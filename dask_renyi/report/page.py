"""The HTML report: one file, of bounded size, that loads nothing."""

import base64
import hashlib
import html
import io
from functools import cache
from importlib import resources
from typing import Any

import jinja2
from matplotlib.figure import Figure
from PIL import Image

from dask_renyi.report import plots, wording
from dask_renyi.result import selection
from dask_renyi.result.comparison import Comparison
from dask_renyi.result.objects import Evaluation
from dask_renyi.settings import JUDGED
from dask_renyi.version import __version__

_ROWS = 40
_MOST_CLASSES = 200
_RECENT_RUNS = 30
_THUMBNAIL = 96


def _data_url(kind: str, data: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def _svg(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", dpi=160, metadata={"Date": None, "Creator": None})
    return _data_url("svg+xml", buffer.getvalue())


def _thumbnail(path: object) -> str | None:
    """Local files only, since a path in a data set must not make us fetch an address."""
    try:
        with Image.open(str(path)) as image:
            image.thumbnail((_THUMBNAIL, _THUMBNAIL))
            buffer = io.BytesIO()
            image.convert("RGB").save(buffer, "JPEG", quality=80)
    except (OSError, ValueError, Image.DecompressionBombError):
        return None
    return _data_url("jpeg", buffer.getvalue())


def _sample(row: dict[str, Any], prefix: str, number: int) -> dict[str, Any]:
    found = {kind: row.get(f"{prefix}{kind}") for kind in ("id", "label", "image", "text")}
    picture = _thumbnail(found["image"]) if found["image"] else None
    return found | {"id": number if found["id"] is None else found["id"], "picture": picture}


def _pairs(result: Evaluation, select: str, other: str) -> list[dict[str, Any]]:
    """The worst rows of a selection, each beside its nearest row of the other set."""
    return [
        row
        | {
            "sample": _sample(row, "", row["row"]),
            "nearest": _sample(row, f"nearest_{other}_", row[f"nearest_{other}"]),
            "distance": row[f"nearest_{other}_distance"],
        }
        for row in selection.worst(result.stored, select, _ROWS).to_dict("records")
    ]


@cache
def _template() -> jinja2.Template:
    loader = jinja2.PackageLoader("dask_renyi.report")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.filters |= {"number": wording.number, "printable": wording.printable}
    return environment.get_template("report.html")


def render(result: Evaluation, runs: list[dict[str, Any]], compared: Comparison | None) -> str:
    summary = result.summary()
    script = (resources.files("dask_renyi.report") / "templates/sort.js").read_text()
    trends = ("gap", "divergence") if len(runs) > 1 else ()

    return _template().render(
        summary=summary,
        wording=wording,
        sides=JUDGED,
        compared=compared,
        plots={name: _svg(plots.draw(result, name)) for name in plots.PLOTS},
        trends={measure: _svg(plots.trend(runs, measure)) for measure in trends},
        runs=list(enumerate(runs, 1))[-_RECENT_RUNS:],
        worst=_pairs(result, "all", "real"),
        copies=_pairs(result, "copies", "real"),
        missed=_pairs(result, "missed", "generated"),
        junk=_pairs(result, "junk", "generated"),
        regions=[r for r in wording.worst_first(summary["regions"]) if wording.trouble(r)],
        classes=wording.worst_first(summary["classes"])[:_MOST_CLASSES],
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=__version__,
    )


def embedded(result: Evaluation) -> str:
    """For a notebook, whose own styles and scripts a frame keeps apart from ours."""
    page = html.escape(render(result, [], None))
    style = "width:100%;height:720px;border:0"
    return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'
