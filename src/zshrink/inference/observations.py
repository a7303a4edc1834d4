"""The observed results of studies, in the form that their posteriors need."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from zshrink.inference.count_measures import COUNT_MEASURES, CountMeasure
from zshrink.inference.counts import compute_woolf_se
from zshrink.numerics.normal import LOG_SQRT_2PI, compute_log_interval_probability
from zshrink.numerics.student_t import compute_t_logpdf, compute_t_scale, convert_t_to_z

# Narrower bounds count as a point: their probability would suffer from cancellation.
_MIN_BOUND_WIDTH = 1e-6

MAX_Z = 1e15  # above it, floating point can't distinguish z from z + 0.1


@dataclass(frozen=True)
class Observations:
    """The studies' results, as likelihoods of their SNRs.

    Attributes
    ----------
    low, high
        Bounds on z, equal where z is known. Its likelihood is normal, unless the row has `df` or
        `cells`; the bounds then only locate the likelihood.
    scale
        The SNR times `scale` has the prior. So it is 1 for a prior on the SNR and `se` for one on
        the effect, and a negative one mirrors the prior.
    signed
        Where false, the bounds are on |z| and the SNR is measured in the direction of the estimate,
        whichever that was: its prior is then the average of the prior and its mirror image.
    t, df
        The t statistic and degrees of freedom of rows with a Student t likelihood; else NaN.
    cells
        The 2x2 table of rows with an exact likelihood of counts; else NaN.
    measure_index
        The index in `COUNT_MEASURES` of each table's measure. Without it, all are odds ratios.
    """

    low: np.ndarray
    high: np.ndarray
    scale: np.ndarray
    signed: np.ndarray
    t: np.ndarray | None = None
    df: np.ndarray | None = None
    cells: np.ndarray | None = None
    measure_index: np.ndarray | None = None

    @classmethod
    def from_z(cls, z: np.ndarray, scale: np.ndarray | float = 1.0) -> Observations:
        """Build observations of exact, signed z-values."""
        return cls(z, z, np.full(z.size, scale), np.full(z.size, True))

    @classmethod
    def from_t(cls, t: np.ndarray, df: np.ndarray) -> Observations:
        """Build observations of t statistics. z is the normal score with the same p-value."""
        return replace(cls.from_z(convert_t_to_z(t, df)), t=t, df=df)

    @classmethod
    def from_cells(cls, cells: np.ndarray, measure_index: np.ndarray | None = None) -> Observations:
        """Build observations of 2x2 tables. An empty cell may leave the likelihood one-sided."""
        bounds = np.empty((2, len(cells)))
        for measure, rows in _split_by_measure(measure_index):
            z = measure.estimate_effect(cells[rows]) / measure.compute_se(cells[rows])
            is_open = measure.find_open_sides(cells[rows])
            bounds[:, rows] = np.where(is_open, [[-np.inf], [np.inf]], z)
        low, high = bounds
        return replace(cls.from_z(low), high=high, cells=cells, measure_index=measure_index)

    @property
    def bounded(self) -> np.ndarray:
        return self.high - self.low > _MIN_BOUND_WIDTH

    @property
    def has_df(self) -> np.ndarray:
        return np.zeros(self.low.shape, bool) if self.df is None else np.isfinite(self.df)

    @property
    def has_counts(self) -> np.ndarray:
        if self.cells is None:
            return np.zeros(self.low.shape, bool)
        return np.isfinite(self.cells[..., 0])

    @property
    def has_empty_cell(self) -> np.ndarray:
        return self.has_counts if self.cells is None else (self.cells == 0).any(axis=-1)

    @property
    def arms(self) -> np.ndarray:
        """For each table, the events of treatment and control, and then their sizes."""
        assert self.cells is not None
        events = self.cells[:, ::2]
        sizes = events + self.cells[:, 1::2]
        return np.stack([events, sizes], axis=1).round().astype(int)

    @property
    def count_measure(self) -> CountMeasure:
        """The measure of the first table."""
        return COUNT_MEASURES[0 if self.measure_index is None else self.measure_index[0]]

    @property
    def is_normal(self) -> bool:
        """Whether every row is an exact z with a normal likelihood."""
        return not (self.bounded.any() or self.has_df.any() or self.has_counts.any())

    @cached_property
    def count_se(self) -> np.ndarray:
        """Each table's effect per unit of SNR."""
        assert self.cells is not None
        se = np.empty(len(self))
        for measure, rows in _split_by_measure(self.measure_index):
            se[rows] = measure.compute_se(self.cells[rows])
        return se

    @property
    def snr_limit(self) -> np.ndarray:
        """The largest |SNR| that is possible, which is finite for a risk difference."""
        if self.measure_index is None:
            return np.full(len(self), np.inf)
        limits = np.array([measure.limit for measure in COUNT_MEASURES])
        return np.where(self.has_counts, limits[self.measure_index] / self.count_se, np.inf)

    @cached_property
    def rate_unit(self) -> np.ndarray:
        """The approximate difference in event rates per unit of SNR."""
        assert self.cells is not None
        a, b, c, d = np.moveaxis(self.cells, -1, 0)
        return compute_woolf_se(self.cells) * (a + c) * (b + d) / (a + b + c + d) ** 2

    @cached_property
    def t_scale(self) -> np.ndarray:
        """The scale of the Student t likelihood, z / t; 1 in other rows."""
        if self.t is None or self.df is None:
            return np.ones(self.low.shape)
        return np.where(self.has_df, compute_t_scale(self.t, self.df, self.low), 1)

    def __len__(self) -> int:
        return len(self.low)

    def get_columns(self) -> dict[str, np.ndarray]:
        """Return the fields that are present, by name."""
        columns = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: column for name, column in columns.items() if column is not None}

    def take(self, rows: np.ndarray | slice) -> Observations:
        return Observations(**{name: column[rows] for name, column in self.get_columns().items()})

    def split_by_kind(self) -> list[np.ndarray]:
        """Return the row indices of each group that can be computed together."""
        flags = (self.signed, self.bounded, self.has_df, self.has_counts)
        kinds = sum(flag.astype(np.int8) << bit for bit, flag in enumerate(flags))
        if self.measure_index is not None:
            kinds = kinds + (self.measure_index << len(flags))
        return [np.flatnonzero(kinds == kind) for kind in np.flatnonzero(np.bincount(kinds))]

    def flip_signs(self, signs: np.ndarray) -> Observations:
        """Return the same results in terms of `signs` times the SNR."""
        low, high = np.sort([signs * self.low, signs * self.high], axis=0)
        t = None if self.t is None else signs * self.t
        cells = self.cells
        if cells is not None:
            cells = np.where(signs[..., None] < 0, np.roll(cells, 2, axis=-1), cells)
        return replace(self, low=low, high=high, scale=signs * self.scale, t=t, cells=cells)

    def compute_units(self, se: np.ndarray) -> np.ndarray:
        """Compute the effect per unit of SNR, from the reported `se`; 1 where that is NaN."""
        units = np.where(np.isnan(se), 1, se / self.t_scale)
        return units if self.cells is None else np.where(self.has_counts, self.count_se, units)

    def compute_rates(self, snr: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Compute the treatment and control event rates at `snr`, whose last axis is the study."""
        assert self.cells is not None
        effect = snr * self.count_se
        rates = np.empty((2, *effect.shape))
        for measure, rows in _split_by_measure(self.measure_index):
            rates[..., rows] = measure.compute_risks(effect[..., rows], self.cells[rows])
        return rates[0], rates[1]

    def compute_log_likelihood(self, snr: np.ndarray) -> np.ndarray:
        """Compute the log density of z, or the log probability of its bounds or of the counts.

        The studies lie along the last axis of `snr`.
        """
        kinds = self.split_by_kind()
        if len(kinds) > 1:
            result = np.empty(np.broadcast_shapes(snr.shape, self.low.shape))
            for rows in kinds:
                result[..., rows] = self.take(rows).compute_log_likelihood(snr[..., rows])
            return result
        if self.cells is not None and self.has_counts[0]:
            return self.count_measure.compute_log_likelihood(snr * self.count_se, self.cells)
        if self.df is not None and self.has_df[0]:
            return compute_t_logpdf(self.low - snr, self.df, self.t_scale)
        with np.errstate(over="ignore", invalid="ignore"):  # an SNR may be infinite
            if not self.bounded[0]:
                return -((self.low - snr) ** 2) / 2 - LOG_SQRT_2PI
            log_probability = compute_log_interval_probability(self.low - snr, self.high - snr)
            return np.fmax(log_probability, -np.inf)


def _split_by_measure(
    measure_index: np.ndarray | None,
) -> Iterator[tuple[CountMeasure, np.ndarray | slice]]:
    if measure_index is None:
        yield COUNT_MEASURES[0], slice(None)
        return
    for index, measure in enumerate(COUNT_MEASURES):
        if (rows := np.flatnonzero(measure_index == index)).size:
            yield measure, to_row_index(rows, measure_index.size)


def is_constant(values: np.ndarray) -> bool:
    return bool((values == values[0]).all())


def to_row_index(rows: np.ndarray, count: int) -> np.ndarray | slice:
    """Return distinct indices below `count` as a slice if they are complete, to avoid a copy."""
    return slice(None) if rows.size == count else rows
