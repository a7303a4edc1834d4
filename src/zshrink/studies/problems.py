"""Why rows can't be used."""

import numpy as np
import pandas as pd
import pyarrow as pa

from zshrink.errors import InputError, warn
from zshrink.tables.layout import count_rows

NO_ROWS = "There are no results to read: 0 rows given, 0 usable."
NO_EVENTS = "neither arm has events"
ONLY_EVENTS = "both arms have only events"
VALID_COUNTS = (NO_EVENTS, ONLY_EVENTS)  # causes that leave a row's counts usable


class Problems:
    """The first cause found for each row, held as small codes so that clean rows cost little."""

    def __init__(self, size: int) -> None:
        self._codes = np.full(size, -1, dtype=np.int16)
        self._causes: list[str] = []

    @property
    def clear(self) -> np.ndarray:
        return self._codes < 0

    def flag(self, rows: np.ndarray, cause: str) -> None:
        """Give `cause` to those of the masked rows that have no problem yet."""
        if rows.any():
            if cause not in self._causes:
                self._causes.append(cause)
            self._codes[rows & self.clear] = self._causes.index(cause)

    def as_text(self) -> pd.api.extensions.ExtensionArray:
        if not self._causes:
            return pd.array(pa.nulls(self._codes.size, pa.large_string()), dtype="str")
        return pd.array(self._causes, dtype="str").take(self._codes, allow_fill=True)

    def report(self) -> None:
        """Warn once about unusable rows, or raise if no row is left."""
        size = len(self._codes)
        if self.clear.all():
            return
        if size == 1:
            raise InputError(f"Can't use this result: {self._causes[self._codes[0]]}.")
        found = {cause: self._codes == code for code, cause in enumerate(self._causes)}
        found = {cause: rows for cause, rows in found.items() if rows.any()}
        causes = "; ".join(f"{cause} ({count_rows(rows)})" for cause, rows in found.items())
        if not self.clear.any():
            raise InputError(f"No row is usable ({size:,} given, 0 usable): {causes}.")
        has_counts = any(cause in VALID_COUNTS for cause in found)
        outcome = "give no estimate" if has_counts else "can't be used"
        remark = " Pooling still includes valid counts." if has_counts else ""
        warn(f"{(~self.clear).sum():,} of {size:,} rows {outcome}: {causes}.{remark}")
