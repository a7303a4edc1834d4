"""What a fit stores besides its draws: enough to describe it and to run it again."""

import json
import platform
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cache
from importlib.metadata import version
from typing import Any

from zshrink import __version__


@cache
def get_library_versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("cmdstanpy", "arviz-stats", "numpy", "scipy")}
    return {"zshrink": __version__, "Python": platform.python_version(), **libraries}


@dataclass(frozen=True)
class Record[DetailsT]:
    """A fit's metadata. It is saved as JSON, so it holds only text, numbers, lists and arrays.

    Attributes
    ----------
    model : str
        The model, in one line.
    priors : dict of str to str
        Each prior's text, by parameter.
    data : str
        Which data were used, and which were left out.
    reported : list of str
        The posterior variables that the summary lists, and that must converge.
    details : dataclass
        The model's own fields. Their names are keys in saved files, so a new one needs a default.
    warnings : list of str
        The warnings that were issued for this fit.
    seed, sampler, stan_code, stan_data, versions
        The seed, settings, program, data and software versions of the Stan run.
    """

    model: str
    priors: dict[str, str]
    data: str
    reported: list[str]
    details: DetailsT
    warnings: list[str] = field(default_factory=list)
    seed: int | None = None
    sampler: dict[str, Any] = field(default_factory=dict)
    stan_code: str = ""
    stan_data: dict[str, Any] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=lambda: dict(get_library_versions()))

    def to_json(self) -> str:
        return json.dumps(vars(self), default=_encode_value)

    @classmethod
    def from_dict(
        cls, values: Mapping[str, Any], details_class: type[DetailsT]
    ) -> Record[DetailsT]:
        return cls(**{**values, "details": details_class(**values["details"])})


def _encode_value(value: Any) -> Any:
    """An array as a list, or a dataclass's fields without the optional ones that are None."""
    if not is_dataclass(value):
        return value.tolist()
    optional = {entry.name for entry in fields(value) if entry.default is None}
    return {k: v for k, v in vars(value).items() if v is not None or k not in optional}
