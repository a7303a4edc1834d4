"""The progress of running chains, read from the files that they write."""

from collections import Counter
from pathlib import Path

from zshrink.utils.progress import track_progress


class SamplingProgress:
    """A progress bar over all chains' draws. It stays at zero during the warm-up."""

    def __init__(self, total_draws: int) -> None:
        self.bar = track_progress(None, "sampling", total_draws)
        self._offsets: Counter[Path] = Counter()

    def count_draws(self, output_directory: Path) -> None:
        """Advance the bar by the rows written since the last call."""
        if self.bar.disable:
            return
        row_count = 0
        for path in output_directory.glob("*.csv"):
            with path.open("rb") as file:
                file.seek(self._offsets[path])
                lines = [line for line in file if line.endswith(b"\n")]
            self._offsets[path] += sum(map(len, lines))
            row_count += sum(not line.startswith((b"#", b"lp__")) for line in lines)
        self.bar.update(row_count)
