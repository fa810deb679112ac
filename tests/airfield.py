"""A made-up airfield, and traffic over it that is handed straight to the tracker."""

import json
import struct
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import skysift
from skysift.airspace.aircraft import Sighting
from skysift.airspace.marks import Marks, make_mark
from skysift.airspace.tracker import Tracker
from skysift.core.bursts import Burst, Match
from skysift.core.earth import LocalFrame, Place
from skysift.core.events import AlertEvent, Clock, TrackEvent
from skysift.core.identity import Identity
from skysift.emitters.grouping import Grouper
from skysift.links import LINKS

LATITUDE, LONGITUDE = 51.0, 7.0
NOON = datetime(2026, 5, 1, 12, tzinfo=UTC)
FRIEND = '[[allow]]\nserial = "FRIEND"\n'
SENSOR = f"[sensor]\nlatitude = {LATITUDE}\nlongitude = {LONGITUDE}\n"
RUNWAY = SENSOR + '[[zone]]\nname = "runway"\nradius_m = 1000\nceiling_m = 300\n'
_MATCHES = {
    "dji-droneid": Match(LINKS["dji-droneid"].type, 0.99, (), None),
    "ocusync": Match(LINKS["ocusync"].type, 0.97, (), 9e6),
    "analog-video": Match(LINKS["analog-video"].type, 0.97, (), 9e6),
    "ocusync-control": Match(LINKS["ocusync-control"].type, 0.95, (), None),
    "wifi": Match(LINKS["wifi"].type, 0.97, (), 17e6),
    "wifi-narrow": Match(LINKS["wifi-narrow"].type, 0.9, (), 4e6),
    "bluetooth": Match(LINKS["bluetooth"].type, 0.9, (), None),
    "unknown": None,
}


def at(east_m, north_m=0.0):
    return LocalFrame(Place(LATITUDE, LONGITUDE)).from_map(east_m, north_m)._asdict()


def burst(link, time_s, *identities, snr_db=20.0, offset_hz=0.0, duration_s=6e-4, bandwidth_hz=9e6, center_hz=2.44e9):
    return Burst(
        time_s, duration_s, offset_hz, bandwidth_hz, center_hz, snr_db, match=_MATCHES[link], identities=identities
    )


def droneid(time_s, serial="FRIEND", snr_db=20.0, **said):
    identity = Identity(protocol="dji-droneid", transport="ocusync", serial=serial, **said)
    return burst("dji-droneid", time_s, identity, snr_db=snr_db)


def remote_id(time_s, link="wifi", **said):
    transport = "ble-legacy" if link == "bluetooth" else "wifi-beacon"
    return burst(link, time_s, Identity(protocol="remote-id", transport=transport, **said))


def encrypted(time_s, tag="A1B2C3D4", snr_db=20.0):
    return droneid(time_s, None, snr_db, tag=tag, encrypted=True)


def packet(time_s, level_dbm=-60.0, address="AA", **said):
    """Remote ID as a Wi-Fi card hears it."""
    identity = Identity(**{"protocol": "remote-id", "transport": "wifi-beacon", "address": address} | said)
    return Sighting(identity, "wifi", time_s, NOON + timedelta(seconds=time_s), 2.437e9, level_dbm)


def every(period_s, start_s, stop_s):
    return [start_s + period_s * index for index in range(int((stop_s - start_s) / period_s) + 1)]


def video(start_s, stop_s, offset_hz=20e6, level=lambda _: 20.0, link="ocusync"):
    return [burst(link, t, snr_db=level(t), offset_hz=offset_hz) for t in every(0.05, start_s, stop_s)]


def site_of(folder, text, **files):
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    (folder / "site.toml").write_text(text)
    return skysift.load_site(folder / "site.toml")


def intent(state="Activated", id="2f8343be-6482-4d1b-a474-16847e01af1e"):
    """A circle of 200 m round the sensor for the first minute after noon, then a box to the east of it."""

    def time(minute):
        return {"value": f"2026-05-01T12:0{minute}:00.000Z", "format": "RFC3339"}

    def leg(outline, minute):
        lower, upper = ({"value": value, "reference": "W84", "units": "M"} for value in (100, 200))
        volume = {**outline, "altitude_lower": lower, "altitude_upper": upper}
        return {"volume": volume, "time_start": time(minute), "time_end": time(minute + 1)}

    corners = (at(east, north) for east, north in ((100, -100), (900, -100), (900, 100), (100, 100)))
    box = {"outline_polygon": {"vertices": [{"lat": one["latitude"], "lng": one["longitude"]} for one in corners]}}
    circle = {"outline_circle": {"center": {"lat": LATITUDE, "lng": LONGITUDE}, "radius": {"value": 200, "units": "M"}}}
    reference = {"id": id, "manager": "uss1", "state": state, "time_start": time(0), "time_end": time(2)}
    details = {"volumes": [leg(circle, 0), leg(box, 1)], "off_nominal_volumes": [], "priority": 0}
    return {"operational_intent": {"reference": reference, "details": details}}


class Watch:
    """Feeds bursts to a tracker in steps, as the scanner does."""

    def __init__(self, site=None, start_utc=NOON, standing=(), marks=None):
        self.tracker, self.events, self.now_s = Tracker(site, "-again" * bool(standing), standing, marks), [], 0.0
        self.marks, self.latest = marks, {}
        self.tracker.on_refresh = lambda tracks: self.latest.update((one.id, one) for one in tracks)
        self._grouper, self.clock = Grouper(61.44e6), Clock("test", None, start_utc)

    def process(self, bursts, until_s=0.0):
        """Packets may be among the bursts."""
        bursts = list(bursts)
        packets = sorted((one for one in bursts if isinstance(one, Sighting)), key=lambda one: -one.time_s)
        waiting = sorted((one for one in bursts if isinstance(one, Burst)), key=lambda one: -one.start_s)
        while waiting or packets or self.now_s < until_s:
            self.now_s += 0.05
            batch = []
            while packets and packets[-1].time_s < self.now_s:
                batch.append(packets.pop())
            if batch:
                self.events += self.tracker.update_from_packets(batch, self.clock, self.now_s)
            step = []
            while waiting and waiting[-1].start_s < self.now_s:
                step.append(waiting.pop())
            heard, lost = self._grouper.add(step), self._grouper.drop_silent(self.now_s)
            self.events += self.tracker.update(step, heard, lost, self.clock, self.now_s)
        return self

    def consider(self, answers):
        self.events += self.tracker.consider(answers, self.clock, self.now_s, are_last=False)
        return self

    @classmethod
    def marked(cls, site=None):
        """One whose marks keep its time."""
        began_utc = datetime.now(UTC)
        seen = cls(site, marks=Marks(lambda: began_utc + timedelta(seconds=seen.now_s)))
        return seen

    def mark(self, kind, track_id="T1"):
        alert = next(one for one in reversed(self.events) if isinstance(one, AlertEvent) and one.track == track_id)
        self.marks.current += (make_mark(kind, self.latest[track_id], alert, id=f"{kind} {track_id}", name="gate"),)
        return self

    def restarted(self):
        last = {one.id: one for one in self.events if isinstance(one, AlertEvent)}
        standing = [one for one in last.values() if one.state != "cleared"]
        if marks := self.marks and Marks():
            marks.current = self.marks.current
        return Watch(self.tracker.site, standing=standing, marks=marks)

    def finish(self):
        self.events += self.tracker.finish(self.clock, self.now_s)
        return self

    @property
    def alerts(self):
        return skysift.ScanResult(tuple(self.events)).alerts

    @property
    def tracks(self):
        ended = (one for one in self.events if isinstance(one, TrackEvent) and one.state == "ended")
        return [track for track in ended if track.kind != "ambient"]

    def story(self, link=None):
        alerts = (one for one in self.events if isinstance(one, AlertEvent) and link in (None, one.link))
        return [(alert.id, alert.state, alert.reason, alert.severity) for alert in alerts]


def watch(bursts, site=None, until_s=0.0, start_utc=NOON):
    return Watch(site, start_utc).process(bursts, until_s).finish()


def scan_packets(link_types, packets, site=None):
    """Scan a pcapng file with an interface for each link type. A packet is an interface, a timestamp and bytes."""

    def block(kind, body):
        size = struct.pack("<I", 12 + len(body) + -len(body) % 4)
        return struct.pack("<I", kind) + size + body + bytes(-len(body) % 4) + size

    blocks = [block(0x0A0D0D0A, struct.pack("<IIq", 0x1A2B3C4D, 1, -1))]
    blocks += [block(1, struct.pack("<II", link_type, 0)) for link_type in link_types]
    for interface, clock_s, frame in packets:
        ticks = divmod(round(clock_s * 1e6), 1 << 32)
        blocks.append(block(6, struct.pack("<5I", interface, *ticks, len(frame), len(frame)) + frame))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "air.pcapng").write_bytes(b"".join(blocks))
        return skysift.scan(Path(folder, "air.pcapng"), site=site)


def assert_well_formed(events):
    """Nothing follows the end of a track or a withdrawal. Only an alert that went unheard or was marked returns."""
    last = {}
    for event in events:
        if isinstance(event, TrackEvent | AlertEvent):
            earlier = last.get(event.id)
            is_over = earlier is not None and earlier.state in ("ended", "cleared")
            assert (earlier is None or is_over) == (event.state in ("new", "raised"))
            assert not is_over or earlier.reason in ("no longer heard", "marked as fixed", "marked as ours")
            last[event.id] = event
    return last
