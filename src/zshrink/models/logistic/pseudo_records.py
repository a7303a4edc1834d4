"""Log-F priors as rows of binomial data, for programs that only maximize a likelihood."""

import numpy as np
import pandas as pd

from zshrink.errors import InputError
from zshrink.fits.record import Record
from zshrink.models.logistic.details import LogisticDetails
from zshrink.models.logistic.likelihood import Counts
from zshrink.models.logistic.priors import Priors
from zshrink.priors.families import LogF


def build_pseudo_records(
    record: Record[LogisticDetails],
    priors: Priors | None,
    counts: Counts | None,
    row_numbers: np.ndarray,
) -> pd.DataFrame:
    """A row for each log-F prior, below any `counts`, which `row_numbers` label."""
    matrix, distributions = priors.list_combinations() if priors else (np.empty(0), [])
    log_f = {index: prior for index, prior in enumerate(distributions) if isinstance(prior, LogF)}
    if not log_f or len(log_f) < sum(prior.proper for prior in distributions):
        used = ", ".join(dict.fromkeys(record.priors.values()))
        raise InputError(f"Only log-F priors have pseudo-records, and this fit has: {used}.")
    contrasts = [f"contrast {index + 1}" for index in range(len(distributions))]
    subjects = [*record.details.priors, *contrasts]
    labels = [f"prior on {subjects[index]}" for index in log_f]
    m, n, loc, scale = np.array([[p.m, p.n, p.loc, p.scale] for p in log_f.values()]).T
    x = matrix[list(log_f)] / scale[:, None]
    rows = np.column_stack([x, m / 2, (m + n) / 2, 0 - loc / scale])
    if counts is not None:
        data = np.column_stack([counts.x, counts.events, counts.trials, counts.offsets])
        rows = np.vstack([data, rows])
        labels = [f"row {number}" for number in row_numbers] + labels
    names = list(record.details.columns)
    for name in ("events", "trials", "offset"):
        while name in names:
            name += "_"
        names.append(name)
    return pd.DataFrame(rows, pd.Index(labels, name="record"), names)
