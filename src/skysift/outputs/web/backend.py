"""What the server needs of a station."""

from typing import Protocol

from skysift.outputs.live_state import LiveState
from skysift.outputs.senders.worker import OutputWorker
from skysift.outputs.store.clips import Clips
from skysift.outputs.web.spectrum import Spectrum


class Backend(Protocol):
    live_state: LiveState
    spectrum: Spectrum
    clips: Clips
    workers: list[OutputWorker]

    def acknowledge(self, alert_id: str) -> bool: ...
