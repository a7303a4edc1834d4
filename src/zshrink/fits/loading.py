"""Loading saved files, and converting any accepted form of a prior."""

import os
from pathlib import Path
from typing import Any, Protocol

from zshrink.errors import InputError
from zshrink.priors.base import Distribution
from zshrink.priors.parsing import parse_prior
from zshrink.priors.serialization import parse_prior_json
from zshrink.utils.atomic_write import PathLike

_NETCDF_SIGNATURE = b"\x89HDF"
MAX_JSON_BYTES = 20_000_000  # twice what the largest mixture takes


class HasPrior(Protocol):
    """A fit that has estimated a prior."""

    @property
    def prior(self) -> Distribution: ...


type PriorLike = Distribution | str | os.PathLike[str] | HasPrior


def as_prior(value: PriorLike) -> Distribution:
    """Convert any accepted form of a prior to a `Distribution`.

    Parameters
    ----------
    value : Distribution, str, path-like or corpus fit
        A distribution, its text ("half-normal(2)"), a published prior's name ("cochrane"), a
        corpus fit, or the path of a saved prior or fit. A name takes precedence over a file.

    Returns
    -------
    Distribution

    Raises
    ------
    InputError
        If `value` is none of these.

    Examples
    --------
    >>> zs.as_prior("half-normal(2)") == zs.HalfNormal(2)
    True
    """
    source = resolve_prior_source(value)
    prior = source if isinstance(source, Distribution) else getattr(source, "prior", None)
    if isinstance(prior, Distribution):
        return prior
    kind = f"the class {source.__name__}" if isinstance(source, type) else type(source).__name__
    raise InputError(
        f"Can't use {kind} as a prior. Give a distribution such as zs.Normal(0, 1), its text, "
        'a published name such as "cochrane", a corpus fit, or the path of a saved prior or fit.'
    )


def resolve_prior_source(value: PriorLike) -> Any:
    """The prior or fit that a text or a path names; anything else as it is."""
    if isinstance(value, str):
        try:
            return parse_prior(value)
        except InputError:
            # os.path, because pathlib raises where the text is too long to be a file's name
            exists = os.path.exists(os.path.expanduser(value))  # noqa: PTH110, PTH111
            if not (exists or value.lower().endswith((".json", ".nc"))):
                raise
    return load(value) if isinstance(value, str | os.PathLike) else value


def load(path: PathLike) -> Any:
    """Open a saved fit or prior. It needs no Stan, and nothing in the file is executed.

    Parameters
    ----------
    path : str or path-like
        A file that a `save` method wrote.

    Returns
    -------
    Fit, PoolFits or Distribution
        An object of the class that was saved.

    Raises
    ------
    InputError
        If the file is unreadable, damaged, not zshrink's, or of a later format.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as directory:
    ...     zs.Normal(0, 1).save(f"{directory}/prior.json")
    ...     print(zs.load(f"{directory}/prior.json"))
    normal(0, 1)
    """
    try:
        with Path(os.path.expanduser(path)).open("rb") as file:  # noqa: PTH111
            start = file.read(len(_NETCDF_SIGNATURE))
            content = start if start == _NETCDF_SIGNATURE else start + file.read(MAX_JSON_BYTES)
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from None
    if content == _NETCDF_SIGNATURE:
        from zshrink.fits.storage import load_fit  # only a saved fit is worth importing xarray for

        return load_fit(path)
    try:
        return parse_prior_json(content)
    except InputError as error:
        raise InputError(f"{path} is not a fit or prior that zshrink saved. {error}") from None
