"""A marked test alert, sent past the outbox so that each output's result is known at once."""

import secrets
import threading
import time
from dataclasses import replace
from datetime import UTC, datetime

from skysift.core.errors import SkysiftError
from skysift.core.events import AlertEvent
from skysift.outputs.live_state import LiveState
from skysift.outputs.senders.connection import OBJECTS_WITHIN_S, Objecting, RefusedError
from skysift.outputs.senders.protocols import connect, why_not
from skysift.site.destinations import Destination
from skysift.site.site import Site


def send_test_alert(site: Site | None, *, sensor_id: str = "local", timeout_s: float = 10.0) -> dict[str, str | None]:
    """Raise and clear one alert at each output. Gives, by the output's name, None or why it did not arrive."""
    site, name = site or Site(), f"TEST-{secrets.token_hex(4)}"
    live_state = LiveState(site, sensor_id, exercise=True, on_notice=lambda _: None)
    alert = AlertEvent(
        sensor_id=sensor_id,
        source=None,
        time_utc=datetime.now(UTC),
        exercise=True,
        id=name,
        track=name,
        state="raised",
        severity="info",
        link="unknown",
        kind="drone",
        mode=None,
        frequency_hz=None,
        aircraft="TEST",
        verdict="non-cooperative",
        reason="no identity",
        detail="A test of this output. There is no drone",
        proximity=None,
        zone=None,
        time_s=0.0,
    )
    results: dict[str, str | None] = {one.name: f"no answer in {timeout_s:g} s" for one in site.outputs}

    def send(destination: Destination) -> None:
        try:
            channel = connect(destination, live_state, announces=False)
            try:
                channel.send_alert(alert)
                channel.send_alert(
                    replace(alert, state="cleared", reason="no longer heard", time_utc=datetime.now(UTC))
                )
                if isinstance(channel, Objecting):
                    time.sleep(OBJECTS_WITHIN_S)
                    if why := channel.objections([name]).get(name):
                        raise RefusedError(why)
            finally:
                channel.close(goodbye=False)
            results[destination.name] = None
        except (OSError, SkysiftError, RefusedError) as error:
            results[destination.name] = why_not(error)

    threads = [threading.Thread(target=send, args=[destination], daemon=True) for destination in site.outputs]
    deadline_s = time.monotonic() + timeout_s
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(0, deadline_s - time.monotonic()))
    return dict(results)
