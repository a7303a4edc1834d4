"""Parsing a prior's JSON."""

import json

from zshrink.errors import InputError
from zshrink.priors.base import JSON_FORMAT, JSON_VERSION, Distribution
from zshrink.priors.parsing import FAMILIES, build_prior


def parse_prior_json(text: str | bytes) -> Distribution:
    """The prior that `to_json` wrote. Anything else is an InputError."""
    try:
        saved = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"This is not a saved prior, or it is cut short: {error}.") from None
    if not isinstance(saved, dict) or saved.get("format") != JSON_FORMAT:
        raise InputError(f'This JSON is not a saved prior: it lacks "format": "{JSON_FORMAT}".')
    if saved.get("version") != JSON_VERSION:
        raise InputError(
            f"This prior has format version {saved.get('version')}, but this zshrink reads "
            f"version {JSON_VERSION}. A newer zshrink may read it."
        )
    family = str(saved.get("family"))
    parameters = saved.get("parameters")
    if family not in FAMILIES:
        raise InputError(f"The family must be one of {', '.join(FAMILIES)}, not {family[:60]}.")
    if not isinstance(parameters, dict):
        raise InputError('This prior lacks its "parameters", given by name.')
    return build_prior(FAMILIES[family], (), parameters)
