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
        self.path, self._keeps = folder / "calibration.json", keeps
        with blamed_on(self.path):
            exists = self.path.is_file()
            self.calibration = (
                Calibration.from_json(on_disk(self.path).whole(_LARGEST_BYTES)) if exists else Calibration()
            )
        self._saved = self.calibration.to_json()

    def save(self) -> bool:
        """Write it if a flight has changed it, and tell whether one had. Raises `SkysiftError`."""
        content = self.calibration.to_json()
        if has_changed := self._keeps and content != self._saved:
            self._saved = content
            with blamed_on(self.path):
                self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            with replacing(self.path) as file:
                file.write(content)
        return has_changed
