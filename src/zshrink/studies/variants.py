"""A/B tests with a row for each variant, as experiment platforms export them."""

import re
from collections import defaultdict
from collections.abc import Hashable

import numpy as np
import pandas as pd

from zshrink.errors import InputError
from zshrink.studies.arms import FORMS
from zshrink.studies.names import get_arm_role, get_arm_unit, normalize_name, parse_name
from zshrink.studies.problems import count_rows
from zshrink.studies.table import Export, append_columns

_VARIANT = re.compile(r"(variant|variation|arm|group|bucket|treatment|condition|version)(name|id)?")
_EXPERIMENT = re.compile(r"(experiment|test|study|trial)(name|id|key)?")
_SLICE = re.compile(r"(metric|outcome|segment|goal)(name|id|key)?")
_CONTROL = r"control( group)?|ctrl|baseline|original|default|placebo|(variant |group )?a|0"


def read_variants(frame: pd.DataFrame) -> Export | None:
    """Each variant beside the control of its experiment; None for any other table."""
    arms = [column for column in frame if _VARIANT.fullmatch(normalize_name(column))]
    if len(arms) != 1 or any(parse_name(str(c)).role in ("se", "z", "lower") for c in frame):
        return None
    found = defaultdict(list)
    for column in frame:
        if len(key := normalize_name(column)) > 1 or key == "n":
            found[get_arm_role(f"control {column}")].append(column)
    for role, candidates in found.items():  # a count is preferred to the rate beside it
        found[role] = [column for column in candidates if not get_arm_unit(column)] or candidates
    forms = [form for form in FORMS.values() if all(len(found[f"control_{p}"]) == 1 for p in form)]
    labels = frame[arms[0]].astype("str").str.strip()
    is_control = labels.str.fullmatch(_CONTROL, case=False).to_numpy(bool)
    if len(forms) != 1 or not is_control.any():
        return None
    experiments = [column for column in frame if _EXPERIMENT.fullmatch(normalize_name(column))]
    keys = experiments + [column for column in frame if _SLICE.fullmatch(normalize_name(column))]
    controls = frame.iloc[_find_control_rows(frame, keys, is_control)]
    sources = {f"control_{part}": found[f"control_{part}"][0] for part in forms[0]}
    # A heading keeps its unit, so that a column of variances is not read as SDs.
    names = {
        role: f"control_{unit}" if (unit := get_arm_unit(c)) else role
        for role, c in sources.items()
    }
    added = pd.DataFrame(
        {names[role]: controls[sources[role]].array for role in sources}, frame.index
    )
    columns = {role.replace("control", "treatment"): column for role, column in sources.items()}
    columns |= names
    columns |= {"label": arms[0]} | ({"study": experiments[0]} if experiments else {})
    note = "Compared each variant with its control, whose row is now in the control_ columns."
    return Export(append_columns(frame, added)[~is_control], columns, (note,))


def _find_control_rows(
    frame: pd.DataFrame, keys: list[Hashable], is_control: np.ndarray
) -> np.ndarray:
    """For each row, the position of the one control that shares its `keys`."""
    group = frame.groupby(keys or np.zeros(len(frame)), dropna=False).ngroup().to_numpy()
    controls = np.bincount(group, is_control)
    if (wrong := controls[group] != 1).any():
        raise InputError(
            f"Each experiment needs one control row, but one has {controls[group[wrong][0]]:.0f} "
            f"({count_rows(group == group[wrong][0])}). Tell experiments apart by a column "
            "'experiment', 'metric' or 'segment', and call the control 'control'."
        )
    position = np.zeros(controls.size, int)
    position[group[is_control]] = np.flatnonzero(is_control)
    return position[group]
