"""What the server needs of a station."""

from typing import Literal, Protocol

from skysift.outputs.live_state import LiveState
from skysift.outputs.senders.worker import OutputWorker
from skysift.outputs.store.actions import Actions
from skysift.outputs.store.archive import Archive, Query
from skysift.outputs.store.clips import Clips
from skysift.outputs.web.spectrum import Spectrum


class Backend(Protocol):
    """The parts of `Station` that the page uses."""

    live_state: LiveState
    spectrum: Spectrum
    clips: Clips
    actions: Actions
    workers: list[OutputWorker]

    def archive(self) -> Archive:
        """Give a reader of the store."""

    def export(self, form: Literal["csv", "geojson", "kml", "html"], query: Query, alert_id: str | None = None) -> str:
        """Write the incidents that fit, or one of them."""
