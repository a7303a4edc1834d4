"""Tell the API reference which names are public: `__all__` is only computed at run time."""

import griffe

import zshrink


class PublicNames(griffe.Extension):
    def on_package(self, *, pkg: griffe.Module, **_: object) -> None:
        pkg.exports = [name for name in zshrink.__all__ if name != "plot"]
