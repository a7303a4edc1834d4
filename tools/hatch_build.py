"""Make a platform wheel when ZSHRINK_BUNDLE names a directory of compiled programs."""

import os
import sysconfig

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BundleHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict) -> None:
        if bundle_directory := os.environ.get("ZSHRINK_BUNDLE"):
            platform_tag = sysconfig.get_platform().replace("-", "_").replace(".", "_")
            build_data["force_include"][bundle_directory] = "zshrink/bin"
            build_data["pure_python"] = False
            build_data["tag"] = f"py3-none-{platform_tag}"
