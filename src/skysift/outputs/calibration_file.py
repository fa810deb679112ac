"""Keeps the calibration in the state folder."""

import os
from pathlib import Path

import platformdirs

from skysift.core.errors import blamed_on
from skysift.locate.calibration import Calibration
from skysift.outputs.files import replacing
from skysift.sources.file import on_disk

_LARGEST_BYTES = 1 << 20


class CalibrationFile:
    """Reads it at once, and raises `SkysiftError` if it cannot be used. With `keeps` false it is never written."""

    def __init__(self, state_folder: str | os.PathLike[str] | None, *, keeps: bool = True) -> None:
        folder = platformdirs.user_state_path("skysift") if state_folder is None else Path(state_folder)
        self.path, self._keeps, self._saved = folder / "calibration.json", keeps, 0
        with blamed_on(self.path):
            exists = self.path.is_file()
            self.calibration = (
                Calibration.from_json(on_disk(self.path).whole(_LARGEST_BYTES)) if exists else Calibration()
            )

    def save(self) -> bool:
        """Write it if a flight has changed it, and tell whether one had. Raises `SkysiftError`."""
        if has_changed := self._keeps and self._saved != self.calibration.revision:
            self._saved = self.calibration.revision
            with blamed_on(self.path):
                self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            with replacing(self.path) as file:
                file.write(self.calibration.to_json())
        return has_changed
