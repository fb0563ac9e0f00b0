"""Put the virtual chamber's source in the wheel.

In a clone it lives in firmware/, outside this package. An sdist already holds its copy.
"""

from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class FirmwareSource(BuildHookInterface):
    def initialize(self, version, build_data):
        root = Path(self.root)
        if version == "editable" or (root / "src/contingency_hil/firmware").is_dir():
            return
        prefix = "src/" if self.target_name == "sdist" else ""
        for part in ("chamber", "desktop"):
            source = root.parents[1] / "firmware" / part
            build_data["force_include"][str(source)] = f"{prefix}contingency_hil/firmware/{part}"
