"""Every stored variable, declared once."""

from typing import Any, NamedTuple

from dask_renyi.settings import OTHER, REAL


class Variable(NamedTuple):
    dtype: Any
    description: str


def table_variables(targets: str, precision: Any) -> dict[str, Variable]:
    return {
        "index": Variable("int64", f"row numbers of the nearest {targets} rows, nearest first"),
        "distance": Variable(precision, f"distances to the nearest {targets} rows"),
    }


def sample_variables(side: str, precision: Any) -> dict[str, Variable]:
    """Over "sample", in input order."""
    other = OTHER[side]
    shared = {
        "contribution": Variable("float64", "its term of the integral; at alpha 1, of the KL"),
        "score": Variable("float32", "estimated ln(generated density / real density)"),
        f"nearest_{other}": Variable("int64", f"row number of the nearest {other} row"),
        f"nearest_{other}_distance": Variable(precision, "distance to that row"),
        "realism": Variable("float64", "near 1 for ordinary rows, 0.5 at the real data's edge"),
        "region": Variable("int16", "the nearest of the real set's k-means regions"),
        "map_x": Variable("float32", "position on the first principal axis of both sets"),
        "map_y": Variable("float32", "position on the second"),
    }
    if side == REAL:
        return shared | {
            "p_value": Variable("float64", "of the hypothesis that the model generates such rows"),
            "is_missed": Variable("bool", "the model does not generate such rows"),
            "is_outlier": Variable("bool", "junk in the reference, left out of the calibration"),
        }
    return shared | {
        "p_value": Variable("float64", "of the hypothesis that the row is like the real rows"),
        "is_outlier": Variable("bool", "past the threshold"),
        "is_copy": Variable("bool", "a near copy of a real or training row"),
        "is_repeat": Variable("bool", "a near copy of another generated row"),
        "is_crowded": Variable("bool", "its worst cue is crowding by generated rows"),
        "reason": Variable(str, "copied, far, collapsed, or empty if it is not flagged"),
    }


def train_variables(precision: Any) -> dict[str, Variable]:
    return {
        "nearest_train": Variable("int64", "row number of the nearest training row"),
        "nearest_train_distance": Variable(precision, "distance to that row"),
    }


NOTES = {
    "id": "the user's name for the row",
    "label": "the user's class for the row",
    "image": "path of the row's picture",
    "text": "the row's text",
}

BASELINE_COLUMNS = {
    "kynkaanniemi_realism": "the most of radius / distance, over the denser half of the real rows",
}

# Small groups: each variable's dimensions, and what it means.
TABLES: dict[str, dict[str, tuple[tuple[str, ...], str]]] = {
    "frontier": {
        "kept": (("kept",), "share of the generated rows kept, most realistic first"),
        "threshold": (("kept",), "least realism that is kept"),
        "precision_divergence": (("kept",), "of the kept rows from the real set"),
        "recall_divergence": (("kept",), "of the real set from the kept rows"),
        "precision_saturated": (("kept",), "the truth may be infinite"),
        "recall_saturated": (("kept",), "the truth may be infinite"),
        "precision_share": (("kept",), "of the kept rows that cannot be told from real ones"),
        "recall_share": (("kept",), "of the real rows that cannot be told from kept ones"),
    },
    "curves": {
        "slope": (("slope",), "lambda of the PRD curve"),
        "prd_precision": (("slope",), "integral of min(slope * p, q)"),
        "prd_recall": (("slope",), "integral of min(p, q / slope)"),
        "weight": (("weight",), "of the generated set, in the distribution r between the sets"),
        "exclusive_real": (("weight",), "R(r || p)"),
        "exclusive_generated": (("weight",), "R(r || q)"),
        "inclusive_real": (("weight",), "R(p || r)"),
        "inclusive_generated": (("weight",), "R(q || r)"),
        "level": (("level",), "alpha or beta of Alaa et al."),
        "alpha_precision": (("level",), "share of generated rows in the real alpha-support"),
        "beta_recall": (("level",), "share of real rows covered by the generated beta-support"),
    },
    # Replicate 0 uses all generated rows, and each other leaves out a tenth.
    "comparison": {
        "precision_distance": (("replicate", "rank"), "mean log distance, generated to real"),
        "recall_distance": (("replicate", "region", "rank"), "the same, real to generated"),
        "region_rows": (("region",), "real rows behind recall_distance"),
        "copy_rate": (("replicate",), "share of generated rows that are copies"),
    },
}
