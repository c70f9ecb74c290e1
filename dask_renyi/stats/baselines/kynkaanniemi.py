"""Improved precision and recall, and per-sample realism (Kynkäänniemi et al. 2019)."""

from dask_renyi.settings import GENERATED, REAL
from dask_renyi.stats.baselines.registry import Balls, Data, Outcome, baseline, with_error


def _real_balls(k: int) -> Balls:
    return Balls(REAL, k, most=1)


def _generated_balls(k: int) -> Balls:
    return Balls(GENERATED, k, most=1)


@baseline(_real_balls)
def kynkaanniemi_precision(data: Data, k: int = 3) -> Outcome:
    outcome = with_error(*data.balls_around(_real_balls(k)))
    outcome.generated["kynkaanniemi_realism"] = data.ball_realism(k)
    return outcome


@baseline(_generated_balls)
def kynkaanniemi_recall(data: Data, k: int = 3) -> Outcome:
    return with_error(*data.balls_around(_generated_balls(k)))
