"""A marked test alert, sent past the outbox so that each output's result is known at once."""

import secrets
import threading
import time
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from skysift.core.errors import SkysiftError
from skysift.core.events import AlertEvent
from skysift.outputs.live_state import LiveState
from skysift.outputs.senders.connection import (
    OBJECTS_WITHIN_S,
    TIMEOUT_S,
    Connection,
    Objecting,
    RefusedError,
    UnreachableError,
)
from skysift.outputs.senders.protocols import connect, why_not
from skysift.site.destinations import Destination
from skysift.site.site import Site

_LONGEST_TEST_S = 4 * TIMEOUT_S  # to connect, to log in, to raise and to clear


def send_test_alert(
    site: Site | None, *, sensor_id: str = "local", timeout_s: float = _LONGEST_TEST_S
) -> dict[str, str | None]:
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

    cleared = replace(alert, state="cleared", reason="no longer heard")

    def send(destination: Destination) -> None:
        def opened() -> Connection:
            return connect(destination, live_state, announces=False)

        taken: list[AlertEvent] = []
        try:
            connection = opened()
            try:
                _send_all(connection, [alert, cleared], taken)
            except OSError as error:
                if taken or not isinstance(error, UnreachableError):  # it may have arrived, though its answer did not
                    with suppress(OSError, RefusedError):
                        _send_all(opened(), [cleared], taken)
                raise
            results[destination.name] = None
        except (OSError, SkysiftError, RefusedError) as error:
            results[destination.name] = why_not(error) + f"; alert {name} may still stand there" * (taken == [alert])

    threads = [threading.Thread(target=send, args=[destination], daemon=True) for destination in site.outputs]
    deadline_s = time.monotonic() + timeout_s
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(0, deadline_s - time.monotonic()))
    return dict(results)


def _send_all(connection: Connection, events: list[AlertEvent], taken: list[AlertEvent]) -> None:
    """Send them, noting each that is taken, and close the connection only when the receiver has dealt with them."""
    try:
        for event in events:
            connection.send_alert(replace(event, time_utc=datetime.now(UTC)))
            taken.append(event)
        if isinstance(connection, Objecting):
            connection.flush()
            time.sleep(OBJECTS_WITHIN_S)  # for a fusion node behind the middleware
            for why in connection.objections([events[0].id]).values():
                raise RefusedError(why)
    finally:
        with suppress(OSError):
            connection.close(goodbye=True)
