"""Progress bars, shown on a terminal or in a notebook once work has taken a few seconds."""

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tqdm import tqdm

_DELAY_SECONDS = 2.0


def track_progress[Item](
    items: Iterable[Item] | None,
    description: str,
    total: int | None = None,
    show: bool | None = None,
) -> tqdm[Item]:
    """Iterate over `items` with a progress bar. With `items=None`, call the result's `update`.

    `show` forces the bar to appear at once, or never.
    """
    from tqdm import tqdm  # slow to import

    is_interactive = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return tqdm(
        items,
        description,
        total,
        leave=False,
        miniters=0,
        delay=0 if show else _DELAY_SECONDS,
        disable=not (is_interactive if show is None else show),
    )
