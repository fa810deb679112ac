"""A whole incident to publish to a station."""

from datetime import timedelta

from airfield import NOON, RUNWAY, at
from receivers import MARKUP, PILOT, alert, health, identity, track
from support import noise

from skysift.core.clips import Clip, Excerpt

SITE = f'time_zone = "Europe/Berlin"\n{RUNWAY}[[zone]]\nname = "town"\nradius_m = 3000\nseverity = "low"\n'
ISM = (2400e6, 2483.5e6)


def after(seconds, start=NOON):
    return {"time_utc": start + timedelta(seconds=seconds)}


def fly(sensor, number=1, start=NOON, serial="SERIAL1"):
    """It crosses the runway in a minute, peaks at 120 m between two stored steps, and the radio stalls for 8 s."""
    alert_id, track_id = f"A{number}", f"T{number}"

    def judged(second, state, **values):
        place = at(-1500 + 50 * second)
        return alert(alert_id, state, track=track_id, serial=serial, **after(second, start), **place, **values)

    town = {"severity": "low", "zone": "town", "zones": ("town",)}
    events = {0: judged(0, "raised", **town), 10: judged(10, "updated", zones=("runway", "town"))}
    events[50] = judged(50, "updated", **town)
    sensor.publish(track(track_id, serial=serial, **after(0, start), **at(-1500)))
    for second in range(75):
        sensor.publish(health("stalled" if 30 < second <= 38 else "ok", watched_hz=(ISM,), **after(second, start)))
        sensor.publish(events.get(second))
        for part in (0, 0.3) if second <= 60 else ():
            said = {"height_m": 120.0 if (second, part) == (20, 0.3) else 40.0, **at(-1500 + 50 * second), **PILOT}
            sensor.publish(identity(track_id, time_s=second + part, **after(second + part, start), **said))
    ending = {"serial": serial, "evidence": (MARKUP,), "end_s": 60.3, **after(70, start), **at(1500)}
    sensor.publish(track(track_id, "ended", **ending))
    sensor.publish(alert(alert_id, "cleared", track=track_id, serial=serial, **after(70, start), **town))
    sensor.publish(Clip(alert_id, 1e6, (Excerpt(noise(100), "ocusync", None, 1e5, 0.0, None),)))
