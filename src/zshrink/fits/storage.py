"""Fits on disk: ArviZ's NetCDF layout, with the format version and the record as attributes."""

import json
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar

import h5py
import numpy as np
import xarray as xr

from zshrink.errors import InputError
from zshrink.fits.record import Record
from zshrink.utils.atomic_write import PathLike, atomic_write

FORMAT_VERSION = 2
# A file selects its class from this table only, so it can't cause any other import.
_CLASS_BY_KIND = {
    "corpus": "zshrink.models.corpus.result:CorpusFit",
    "grouped": "zshrink.models.corpus.grouped_result:GroupedFit",
    "study": "zshrink.models.study.result:StudyFit",
    "sample": "zshrink.models.sample.result:SampleFit",
    "pool": "zshrink.models.meta_analysis.result:PoolFit",
    "pools": "zshrink.models.meta_analysis.grouped_result:PoolFits",
    "meta_prior": "zshrink.models.meta_analysis.meta_prior_result:MetaPriorFit",
    "stan": "zshrink.models.custom.result:StanFit",
    "logistic": "zshrink.models.logistic.result:LogisticFit",
}


class Storable[DetailsT]:
    """A result whose whole state is its arrays in `tree` and its `record`, so it can be saved."""

    kind: ClassVar[str]
    details_class: ClassVar[type]

    def __init__(self, tree: xr.DataTree, record: Record[DetailsT]) -> None:
        self.tree = tree
        self.record = record

    @classmethod
    def migrate(
        cls, tree: xr.DataTree, record: dict[str, Any], version: int
    ) -> tuple[xr.DataTree, dict[str, Any]]:
        """The arrays and record of a file in format `version`, in the current format."""
        return tree, record

    def save(self, path: PathLike) -> Path:
        """Write a NetCDF file that `zshrink.load` and ArviZ can open.

        Parameters
        ----------
        path : str or path-like
            The file to write. An existing one is replaced only once the new one is complete.

        Returns
        -------
        pathlib.Path
            `path`.
        """
        tree = self.tree.copy()
        tree.attrs = {
            "zshrink_format": FORMAT_VERSION,
            "zshrink_kind": self.kind,
            "zshrink_record": self.record.to_json(),
        }
        # HDF5 can crash on a full disk, so it writes to memory and Python writes the file.
        content = tree.to_netcdf(engine="h5netcdf", encoding=_build_checksum_encoding(tree))
        with atomic_write(path) as temporary_path:
            temporary_path.write_bytes(content)
        return Path(path)


def _build_checksum_encoding(tree: xr.DataTree) -> dict[str, Any]:
    """HDF5 verifies its own structure, but verifies an array only if it has a checksum."""
    return {
        node.path: {
            name: {"fletcher32": True, "chunksizes": array.shape}
            for name, array in node.to_dataset(inherit=False).variables.items()
            if array.dtype.kind in "biuf" and array.size > 1
        }
        for node in tree.subtree
    }


def load_fit(path: PathLike) -> Storable[Any]:
    file = Path(path).expanduser()
    try:
        with h5py.File(file) as root:  # attributes first: another program's file may be huge
            attributes = dict(root.attrs)
        version = int(np.squeeze(attributes["zshrink_format"]))
        if version <= FORMAT_VERSION:
            fit_class = resolve_name(_CLASS_BY_KIND[attributes["zshrink_kind"]])
            values = json.loads(attributes["zshrink_record"])
            with xr.open_datatree(file, engine="h5netcdf", decode_times=False) as opened:
                tree = opened.load()
            tree.attrs = {}
            tree, values = fit_class.migrate(tree, values, version)
            return fit_class(tree, Record.from_dict(values, fit_class.details_class))
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{path} is damaged, or is not a fit that zshrink saved.") from error
    raise InputError(
        f"{path} has format {version}, and this zshrink reads up to {FORMAT_VERSION}. "
        "Upgrade zshrink to open it."
    )
