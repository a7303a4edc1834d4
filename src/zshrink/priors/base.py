"""What every distribution shares: value semantics, SciPy's methods, and its text and JSON forms."""

import inspect
import json
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from zshrink.errors import InputError
from zshrink.priors.stan_export import STAN_DISTRIBUTIONS, format_stan_functions
from zshrink.utils.atomic_write import PathLike, atomic_write
from zshrink.utils.validation import check_probabilities, check_proportion

type Seed = int | np.random.Generator | None
type Size = int | tuple[int, ...] | None
type ArrayFunction = Callable[[np.ndarray], np.ndarray]

JSON_FORMAT = "zshrink-prior"
JSON_VERSION = 1


class Distribution(ABC):
    """An immutable distribution on the real line. `str()` gives text that parses back to it.

    The methods have SciPy's names. They take a number or an array, and return the same shape.

    Attributes
    ----------
    family : str
        The name in the text form, such as "half-normal".
    support : tuple of float
        The lower and upper bounds of the values.
    proper : bool
        Whether the density integrates to 1.

    Notes
    -----
    A subclass defines the private methods of the same names for its standard form,
    `t = (x - loc) / scale`.

    Examples
    --------
    >>> prior = zs.as_prior("half-normal(2)")
    >>> isinstance(prior, zs.Distribution)
    True
    >>> prior.cdf([1, 2]).round(3)
    array([0.383, 0.683])
    """

    family: ClassVar[str]
    support: tuple[float, float] = (-math.inf, math.inf)
    proper: ClassVar[bool] = True

    def _set_attributes(self, **parameters: object) -> None:
        """Store the validated parameters as attributes, in the constructor's order."""
        vars(self).update(parameters)

    @property
    def parameters(self) -> dict[str, Any]:
        """The constructor's arguments by name, as floats and lists of floats."""
        names = inspect.signature(type(self)).parameters
        values = [np.asarray(value).tolist() for value in vars(self).values()]
        return dict(zip(names, values, strict=True))

    @property
    def symmetric(self) -> bool:
        """Whether the distribution is symmetric about zero."""
        return False

    @property
    def breakpoints(self) -> tuple[float, ...]:
        """The points at which the density is not smooth, such as a finite bound."""
        return tuple(bound for bound in self.support if math.isfinite(bound))

    @property
    def tail_index(self) -> float:
        """The density decays as |x|^-(1 + tail_index). Infinite if it decays faster than that."""
        return math.inf

    @property
    def origin_index(self) -> float:
        """Just above 0, the density is proportional to x^(origin_index - 1)."""
        return 1.0

    def pdf(self, x: ArrayLike) -> np.ndarray:
        """Compute the density.

        Parameters
        ----------
        x : array_like
            Where to evaluate it.

        Returns
        -------
        float or numpy.ndarray
            The density at `x`.
        """
        with np.errstate(over="ignore"):
            return np.exp(self.logpdf(x))

    def logpdf(self, x: ArrayLike) -> np.ndarray:
        """Compute the log density.

        Parameters
        ----------
        x : array_like
            Where to evaluate it.

        Returns
        -------
        float or numpy.ndarray
            The log density at `x`, which is minus infinity outside the support.
        """
        x = np.asarray(x, dtype=float)
        lower, upper = self.support
        _, scale = self._loc_scale
        log_density = self._evaluate_standardized(self._logpdf, x) - math.log(scale)
        return np.where((x < lower) | (x > upper) | np.isinf(x), -np.inf, log_density)[()]

    def cdf(self, x: ArrayLike) -> np.ndarray:
        """Compute the cumulative distribution function.

        Parameters
        ----------
        x : array_like
            Where to evaluate it.

        Returns
        -------
        float or numpy.ndarray
            The probability of `x` or less.
        """
        return self._evaluate_standardized(self._cdf, x)

    def sf(self, x: ArrayLike) -> np.ndarray:
        """Compute the survival function, which is accurate far in the upper tail.

        Parameters
        ----------
        x : array_like
            Where to evaluate it.

        Returns
        -------
        float or numpy.ndarray
            The probability of more than `x`.
        """
        return self._evaluate_standardized(self._sf, x)

    def ppf(self, q: ArrayLike) -> np.ndarray:
        """Compute quantiles.

        Parameters
        ----------
        q : array_like
            Lower tail probabilities.

        Returns
        -------
        float or numpy.ndarray
            The value with probability `q` below it.

        Raises
        ------
        InputError
            If a probability is outside 0 to 1.
        """
        return self._evaluate_quantile(self._ppf, q)

    def isf(self, q: ArrayLike) -> np.ndarray:
        """Compute the inverse survival function, which is accurate far in the upper tail.

        Parameters
        ----------
        q : array_like
            Upper tail probabilities.

        Returns
        -------
        float or numpy.ndarray
            The value with probability `q` above it.

        Raises
        ------
        InputError
            If a probability is outside 0 to 1.
        """
        return self._evaluate_quantile(self._isf, q)

    def rvs(self, size: Size = None, rng: Seed = None) -> np.ndarray:
        """Draw random values.

        Parameters
        ----------
        size : int or tuple of int, optional
            The shape of the result. The default is one value.
        rng : int or numpy.random.Generator, optional
            A seed or a generator.

        Returns
        -------
        float or numpy.ndarray
            Independent draws.
        """
        return self.ppf(np.random.default_rng(rng).random(size))

    def mean(self) -> float:
        """Compute the mean.

        Returns
        -------
        float
            Infinite or NaN where the tails are too heavy for a mean, as in SciPy.
        """
        loc, scale = self._loc_scale
        mean, _ = self._compute_moments()
        return float(loc + scale * mean)

    def std(self) -> float:
        """Compute the standard deviation.

        Returns
        -------
        float
            Infinite or NaN where the tails are too heavy for a standard deviation.
        """
        _, scale = self._loc_scale
        _, sd = self._compute_moments()
        return float(scale * sd)

    def median(self) -> float:
        """Compute the median.

        Returns
        -------
        float
            The value with half the probability on each side.
        """
        return float(self.ppf(0.5))

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """Compute an equal-tailed interval.

        Parameters
        ----------
        level : float, default 0.95
            The probability inside the interval.

        Returns
        -------
        tuple of float
            The lower and upper limits.

        Raises
        ------
        InputError
            If `level` is not between 0 and 1.
        """
        tail = (1 - check_proportion("level", level)) / 2
        return float(self.ppf(tail)), float(self.isf(tail))

    def to_json(self) -> str:
        """Serialize the distribution.

        Returns
        -------
        str
            JSON with a `format`, a `version`, the `family` and its `parameters`.
        """
        header = {"format": JSON_FORMAT, "version": JSON_VERSION, "family": self.family}
        return json.dumps(header | {"parameters": self.parameters}, indent=2, allow_nan=False)

    def to_stan(self, name: str = "zshrink_prior") -> str:
        """Write the log density as functions for a Stan program's `functions` block.

        Parameters
        ----------
        name : str, default "zshrink_prior"
            The distribution's name in Stan. `x ~ name();` gives it to `x`, and `beta ~ name(se);`
            gives it to `beta / se`, for reals or vectors.

        Returns
        -------
        str
            Overloads of `<name>_lpdf`.

        Raises
        ------
        InputError
            If `name` is not a Stan identifier, or the distribution has a point mass or no closed
            form.
        """
        parameters = self.stan_parameters
        return format_stan_functions(name, self.family, parameters, self.support, self._stan_title)

    def save(self, path: PathLike) -> None:
        """Write `to_json()` to a file, whose path then serves wherever a prior is taken.

        Parameters
        ----------
        path : str or os.PathLike
            The file to write.

        Raises
        ------
        InputError
            If the file can't be written.
        """
        text = self.to_json()
        with atomic_write(path) as temporary_path:
            temporary_path.write_text(text + "\n", encoding="utf-8")

    @property
    def stan_parameters(self) -> dict[str, Any]:
        """`parameters` as Stan takes them. An `InputError` if Stan can't take the distribution."""
        if self.family not in STAN_DISTRIBUTIONS:
            raise InputError(f"This {self.family} has no closed form to write as Stan code.")
        return self.parameters

    @property
    def _stan_title(self) -> str:
        return str(self)

    @property
    def _loc_scale(self) -> tuple[float, float]:
        """The location and scale that map the standard form to this distribution."""
        return 0.0, 1.0

    @property
    def _displayed_parameters(self) -> dict[str, Any]:
        return self.parameters

    @abstractmethod
    def _logpdf(self, t: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _cdf(self, t: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _sf(self, t: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _ppf(self, q: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _isf(self, q: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _compute_moments(self) -> tuple[float, float]:
        """The mean and SD of the standard form."""

    def _evaluate_standardized(self, function: ArrayFunction, x: ArrayLike) -> np.ndarray:
        loc, scale = self._loc_scale
        # Far in a tail, overflow and log(0) give the correct limit.
        with np.errstate(all="ignore"):
            t = (np.asarray(x, dtype=float).clip(*self.support) - loc) / scale
            return np.asarray(function(t))[()]

    def _evaluate_quantile(self, function: ArrayFunction, q: ArrayLike) -> np.ndarray:
        loc, scale = self._loc_scale
        with np.errstate(all="ignore"):
            return np.asarray(loc + scale * function(check_probabilities(q)))[()]

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"A {type(self).__name__} can't be changed; make a new one.")

    def __delattr__(self, name: str) -> None:
        self.__setattr__(name, None)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), tuple(self.parameters.values())

    def _get_key(self) -> tuple[Hashable, ...]:
        values = vars(self).values()
        return type(self), *(x.tobytes() if isinstance(x, np.ndarray) else x for x in values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Distribution) and self._get_key() == other._get_key()

    def __hash__(self) -> int:
        return hash(self._get_key())

    def __str__(self) -> str:
        return f"{self.family}({', '.join(map(format_exact, self._displayed_parameters.values()))})"

    def __repr__(self) -> str:
        arguments = (f"{name}={format_exact(x)}" for name, x in self._displayed_parameters.items())
        return f"{type(self).__name__}({', '.join(arguments)})"


def format_exact(value: float | list[float]) -> str:
    """A number, or a list of numbers, in the fewest digits that parse back to it."""
    if isinstance(value, list):
        return f"[{', '.join(map(format_exact, value))}]"
    return repr(value).removesuffix(".0")
