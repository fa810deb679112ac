"""Runs what a watch does for locating: its calibration, its radios' taps, and its snippet server."""

import os
import threading
import time
from collections.abc import Callable

from skysift.core.errors import SkysiftError
from skysift.live.locating.radio_tap import RadioTap
from skysift.live.locating.sensor import SnippetServer, serve_over_mqtt
from skysift.locate.calibration import Calibration
from skysift.outputs.calibration_file import CalibrationFile
from skysift.outputs.live_state import LiveState
from skysift.site.destinations import Destination

_SAVED_EVERY_S = 10.0


class LocatingService:
    """An exercise uses the calibration but keeps none, unless it has a state folder of its own. Close it at the end."""

    def __init__(
        self, state_folder: str | os.PathLike[str] | None, *, is_exercise: bool, on_notice: Callable[[str], None]
    ) -> None:
        self.taps: list[RadioTap] = []
        self._on_notice, self._saved_s = on_notice, time.monotonic()
        self._serving: tuple[Destination, threading.Event, threading.Thread] | None = None
        self._file: CalibrationFile | None = None
        try:
            self._file = CalibrationFile(state_folder, keeps=state_folder is not None or not is_exercise)
        except SkysiftError as error:  # the watch matters more
            on_notice(f"{error}. Until then, no calibration is used or kept")
        self.calibration = self._file.calibration if self._file else Calibration()

    def poll(self, live_state: LiveState, *, sends: bool) -> None:
        """Follow the site's first MQTT output, report the arrays' problems, and keep the calibration."""
        brokers = (one for one in live_state.site.outputs if one.address.protocol == "mqtt")
        broker = next(brokers, None) if sends and self.taps else None
        if broker != (self._serving[0] if self._serving else None):
            self._stop_serving()
            if broker:
                server, stop = (
                    SnippetServer(live_state.sensor_id, self.taps, lambda: live_state.site),
                    threading.Event(),
                )
                arguments = server, broker, live_state.sensor_id, stop
                thread = threading.Thread(target=serve_over_mqtt, args=arguments, name="skysift-snippets", daemon=True)
                self._serving = broker, stop, thread
                thread.start()
        live_state.set_problem("Bearings", next((tap.meter.problem for tap in self.taps if tap.meter), None))
        if time.monotonic() - self._saved_s > _SAVED_EVERY_S:
            self._save()

    def _stop_serving(self) -> None:
        if self._serving:
            self._serving[1].set()
        self._serving = None

    def _save(self) -> None:
        self._saved_s = time.monotonic()
        try:
            if self._file:
                self._file.save()
        except SkysiftError as error:
            self._on_notice(f"The calibration could not be kept: {error}")

    def close(self) -> None:
        self._stop_serving()
        self._save()
