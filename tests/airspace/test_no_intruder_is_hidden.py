"""While an intruder is still detected, no transmitter but its own lowers its alert. All traffic here is made up."""

import tempfile
import zlib
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np
from airfield import NOON, RUNWAY, assert_well_formed, at, burst, scan_packets, site_of
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from skysift.airspace.marks import Marks, make_mark, possible_marks
from skysift.core.earth import Fix, Place
from skysift.core.events import SEVERITIES, WITHDRAWALS, AlertEvent, Clock, IdentityEvent
from skysift.core.identity import Identity
from skysift.emitters.ageing import Listening
from skysift.messages import wifi
from skysift.pipeline.track_stage import TrackStage

STEP_S = 0.25
LOW, MEDIUM, HIGH, CRITICAL = range(1, 5)
SITE = f"""{RUNWAY}
[[zone]]
name = "yard"
latitude = {at(1060)["latitude"]}
longitude = {at(1060)["longitude"]}
radius_m = 50
ceiling_m = 60
restricted = false
[[zone]]
name = "approach"
radius_m = 2000
severity = "medium"
[[zone]]
name = "garden"
radius_m = 6000
severity = "low"
[[allow]]
serial = "FRIEND"
zone = "yard"
[[allow]]
serial = "ROVER"
"""
YARD = {**at(1020), "height_m": 20.0}
PLACES = {  # and the severity of each
    "beside the friend": ({**at(990), "height_m": 20.0}, CRITICAL),
    "on the runway": ({**at(0), "height_m": 20.0}, CRITICAL),
    "over the friend": ({**YARD, "height_m": 80.0}, HIGH),
    "nowhere": ({}, MEDIUM),
    "far": ({**at(5000), "height_m": 20.0}, LOW),
    "on the approach": ({**at(1900), "height_m": 20.0}, MEDIUM),
    "vaguely far": ({**at(2500), "height_m": 20.0, "position_error_m": 1852.0}, CRITICAL),
    "far, in trouble": ({**at(5000), "height_m": 20.0, "emergency": True, "airborne": True}, HIGH),
}
WAYS = {"wifi-beacon": "wifi", "ble-legacy": "bluetooth", "ocusync": "dji-droneid"}
TUNINGS_HZ = (2.44e9, 5.788e9)
VIDEO_LINKS = ["ocusync", "wifi-narrow", "analog-video"]

ways, places = st.sampled_from(list(WAYS)), st.sampled_from(list(PLACES))
tunings, seeds = st.sampled_from(TUNINGS_HZ), st.integers(0, 99)
levels, periods = st.sampled_from([5.0, 20.0, 23.0, 40.0]), st.sampled_from([1, 2, 7, 19])


@cache
def airfield():
    with tempfile.TemporaryDirectory() as folder:
        return site_of(Path(folder), SITE)


def fading(seed, level_db):
    """Steady for an odd seed."""
    levels_db = level_db + 3 * np.random.default_rng(seed).standard_normal(4000) * (1 - seed % 2)
    return lambda time_s: float(levels_db[int(time_s)])


def as_beacon(identity):
    address = (b"\2\0" + zlib.crc32(identity.address.encode()).to_bytes(4)).hex(":")
    return wifi.encode(replace(identity, address=address))


def encrypted(tag):
    return lambda _: (Identity(protocol="dji-droneid", transport="ocusync", tag=tag, encrypted=True),)


def broadcast(way, serial, address, place):
    """Legacy Bluetooth gives the position and the serial in separate messages."""
    protocol, address = ("dji-droneid", None) if way == "ocusync" else ("remote-id", address)
    said = Identity(protocol=protocol, transport=way, address=address)
    parts = [place, {"serial": serial}] if way == "ble-legacy" else [{"serial": serial, **place}]
    return lambda _: tuple(replace(said, **part) for part in parts)


@dataclass(eq=False)
class Transmitter:
    link: str
    center_hz: float
    period_s: float
    next_s: float
    level: object
    says: object = lambda _: ()
    offset_hz: float = 0.0
    index: int = 0
    # For an intruder: which alerts speak of it, the least severity that it must reach, and the most that it must keep.
    is_told_by: object = None
    least: int = 0
    most: int = 0
    silence_s: float = 14.0
    reached: int = -1
    heard: list = field(default_factory=list)

    def send(self, until_s):
        while self.next_s < until_s:
            yield self.next_s, self.says(self.index)
            self.next_s, self.index = self.next_s + self.period_s, self.index + 1


class Airspace(RuleBasedStateMachine):
    """Radios hear all the traffic. Two sniffers, whose clocks step, share the Wi-Fi beacons between them."""

    @initialize()
    def start(self):
        self.now_s, self.numbers, self.is_sweeping = 0.0, count(1), False
        self.transmitters, self.friends, self.open, self.events = [], {}, {}, []
        self.has_had_a_stranger, self.slots = False, count(0, 0.083)
        self.packets, self.captured, self.clock_errors_s, self.stepped_s = [], [], [0, 0], 0.0
        self.marks, self.tracks = Marks(), {}
        self.restart()

    def add(self, link, center_hz, period_s, level, **more):
        """Each has its own moment and channel."""
        one = Transmitter(link, center_hz, period_s, self.now_s + (next(self.slots) - self.now_s) % 0.64, level, **more)
        self.transmitters.append(one)
        self.has_had_a_stranger |= bool(one.is_told_by)
        return one

    def add_video(self, center_hz, level, link="ocusync", **more):
        taken = {one.offset_hz for one in self.transmitters if one.center_hz == center_hz}
        free_hz = [hz for hz in (20e6, -20e6, 35e6, -35e6) if hz not in taken]
        return free_hz and self.add(link, center_hz, 0.125, level, offset_hz=free_hz[0], **more)

    @rule(serial=st.sampled_from(["FRIEND", "ROVER"]), way=ways, center_hz=tunings, seed=seeds, films=st.booleans())
    def friend(self, serial, way, center_hz, seed, films):
        if (serial, way) in self.friends:
            return
        level = fading(seed, 20)
        says = broadcast(way, serial, f"{serial} {way}", YARD)
        self.friends[serial, way] = self.add(WAYS[way], center_hz, 0.64, level, says=says)
        if films and way == "ocusync":
            self.add_video(center_hz, level)

    @precondition(lambda self: self.friends)
    @rule(data=st.data())
    def friends_encrypted_radio(self, data):
        friend, self.has_had_a_stranger = data.draw(st.sampled_from(list(self.friends.values()))), True
        self.add("dji-droneid", friend.center_hz, 0.64, friend.level, says=encrypted(f"F{next(self.numbers)}"))
        self.add_video(friend.center_hz, friend.level)

    @rule(center_hz=tunings, level_db=levels, seed=seeds)
    def encrypted_stranger(self, center_hz, level_db, seed):
        """Like a video link, it may be a friend's."""
        tag, level = f"E{next(self.numbers)}", fading(100 + seed + 100 * next(self.numbers), level_db)
        told = {"is_told_by": lambda alert: alert.tag == tag, "least": LOW, "most": MEDIUM}
        self.add("dji-droneid", center_hz, 0.64, level, says=encrypted(tag), **told)

    @rule(center_hz=tunings)
    def camera_marked_as_fixed(self, center_hz):
        if camera := self.add_video(center_hz, fading(1, 60), "analog-video"):
            self.mark("fixed", lambda one: one.frequency_hz == center_hz + camera.offset_hz and one.snr_db > 55)

    @rule(way=ways, place=places, center_hz=tunings)
    def visitor_marked_as_ours(self, way, place, center_hz):
        serial = f"V{next(self.numbers)}"
        self.add(WAYS[way], center_hz, 0.64, fading(1, 20), says=broadcast(way, serial, serial, PLACES[place][0]))
        self.mark("ours", lambda one: one.serial == serial)

    @rule()
    def snooze_everything(self):
        self.mark("snooze", lambda _: True)

    def mark(self, kind, is_meant):
        """A person marks what they see. Its place is measured too, which must move no other alert."""
        self.has_had_a_stranger = True
        self.wait(4)
        for alert in self.open.values():
            if (track := self.tracks.get(alert.track)) and is_meant(track) and kind in possible_marks(track):
                self.marks.current += (make_mark(kind, track, alert, id=str(next(self.numbers))),)
                if kind != "snooze":
                    fix = Fix(Place(**at(9000)), self.now_s - self.zero_s, error_m=9, source="tdoa")
                    self.track_stage.tracker.add_fix(track.id, fix)

    @rule()
    def undo_a_mark(self):
        self.marks.current = self.marks.current[1:]

    @rule(way=ways, place=places, center_hz=tunings, periods=periods)
    def stranger(self, way, place, center_hz, periods):
        serial, (said, severity) = f"X{next(self.numbers)}", PLACES[place]
        self.add_broadcaster(way, serial, serial, said, severity, center_hz, periods)

    @rule(way=ways, place=places, center_hz=tunings, periods=periods, copies_address=st.booleans())
    def clone(self, way, place, center_hz, periods, copies_address):
        """Whatever the rules leave undecidable is left out: see "Forged identities" in the manual."""
        said, severity = PLACES[place]
        is_told_apart = way != "ocusync" and not copies_address
        if place != "nowhere":
            address = f"C{next(self.numbers)}" if is_told_apart else f"FRIEND {way}"
            self.add_broadcaster(way, "FRIEND", address, said, severity, center_hz, periods)
            if not is_told_apart:  # after longer, it could itself have flown to the friend's place
                self.transmitters[-1].silence_s = 2.5 if "friend" in place else 8.0

    def add_broadcaster(self, way, serial, address, said, severity, center_hz, periods):
        def is_told_by(alert):
            return alert.serial in (serial, None) and alert.link in WAYS.values()

        says, level = broadcast(way, serial, address, said), fading(1, 20)
        self.add(WAYS[way], center_hz, 0.64 * periods, level, says=says, is_told_by=is_told_by)
        self.transmitters[-1].least = self.transmitters[-1].most = severity

    @rule(center_hz=tunings, level_db=levels, seed=seeds, link=st.sampled_from(VIDEO_LINKS))
    def video(self, center_hz, level_db, seed, link):
        """It may be a friend's, which keeps it low, but once it is higher it stays so."""
        level = fading(100 + seed + 100 * next(self.numbers), level_db)
        if one := self.add_video(center_hz, level, link, least=LOW, most=MEDIUM, silence_s=2.5):
            frequency_hz, self.has_had_a_stranger = center_hz + one.offset_hz, True
            one.is_told_by = lambda alert: alert.link == link and abs(alert.frequency_hz - frequency_hz) < 5e6

    @rule(center_hz=tunings, level_db=levels, periods=periods)
    def undecoded(self, center_hz, level_db, periods):
        def is_told_by(alert):
            return alert.link == "dji-droneid" and alert.serial is None

        level = fading(1, level_db)
        self.add("dji-droneid", center_hz, 0.64 * periods, level, is_told_by=is_told_by, least=MEDIUM, most=MEDIUM)

    @rule(
        way=st.sampled_from(list(WAYS)[:2]),
        period_s=st.sampled_from([0.05, 1.0]),
        distinct=st.sampled_from([20, 10**9]),
        place=places,
    )
    def flood(self, way, period_s, distinct, place):
        name, self.has_had_a_stranger = f"F{next(self.numbers)}-", True

        def says(index):
            serial = f"{name}{index % distinct}"
            return broadcast(way, serial, serial, PLACES[place][0])(1)

        self.add(WAYS[way], TUNINGS_HZ[0], period_s, fading(1, 20), says=says)

    @precondition(lambda self: self.transmitters)
    @rule(data=st.data())
    def leave(self, data):
        gone = self.transmitters.pop(data.draw(st.integers(0, len(self.transmitters) - 1)))
        self.friends = {key: one for key, one in self.friends.items() if one is not gone}
        self.has_had_a_stranger = True  # a friend's video may be left without its broadcasts

    @rule()
    def retune(self):
        """Two radios hear both bands, or one hears them by turns."""
        self.is_sweeping = not self.is_sweeping

    @rule(sniffer=st.integers(0, 1), error_s=st.sampled_from([0, -5, 3, -3600, 3600, 100 - NOON.timestamp()]))
    def step_a_clock(self, sniffer, error_s):
        """One at a time, since a step of both cannot be told from a silence."""
        if self.now_s > self.stepped_s + 1:
            self.clock_errors_s[sniffer], self.stepped_s = error_s, self.now_s

    @rule()
    def reload_the_site(self):
        self.track_stage.tracker.site = replace(airfield())

    @rule()
    def restart(self):
        self.zero_s, self.first_event = self.now_s, len(self.events)
        stored, self.marks = self.marks.current, Marks()
        self.marks.current = stored
        self.track_stage = TrackStage(airfield(), f"-{next(self.numbers)}", list(self.open.values()), self.marks)
        self.track_stage.tracker.on_refresh = lambda tracks: self.tracks.update((one.id, one) for one in tracks)

    @rule(seconds=st.sampled_from([0.5, 2, 6, 17, 35]))
    def wait(self, seconds):
        for _ in range(round(seconds / STEP_S)):
            self.step()

    def teardown(self):
        if hasattr(self, "track_stage"):
            self.wait(17)
            self.check_the_capture()
            assert_well_formed([one for one in self.events if isinstance(one, AlertEvent)])
            alerts = [one for one in self.events[self.first_event :] if isinstance(one, AlertEvent)]
            states = {one.id: one for one in alerts}
            told = {one.id for one in alerts if one.state != "cleared" or one.reason.startswith("marked")}
            kept = [id for id, one in states.items() if id in told and one.reason not in WITHDRAWALS]
            assert self.track_stage.tracker.alert_count == len(kept)

    def step(self):
        start_s, self.now_s = self.now_s - self.zero_s, self.now_s + STEP_S
        tuned_hz = [TUNINGS_HZ[int(self.now_s / 1.5) % 2]] if self.is_sweeping else TUNINGS_HZ
        sent = [(one, *what) for one in self.transmitters for what in one.send(self.now_s)]
        self.capture(sorted(sent, key=lambda each: each[1]))
        for center_hz in tuned_hz:
            bursts = []
            for one, time_s, identities in sorted(sent, key=lambda each: each[1]):
                if one.center_hz == center_hz:
                    one.heard.append(time_s)
                    where = {"offset_hz": one.offset_hz, "center_hz": center_hz, "snr_db": one.level(time_s)}
                    bursts.append(burst(one.link, time_s - self.zero_s, *identities, **where))
            listening = Listening(start_s, start_s + STEP_S, (center_hz - 45e6, center_hz + 45e6))
            for event in self.track_stage.add_bursts(bursts, listening, 100e6, Clock("test", None, NOON)):
                self.events.append(event)
                if isinstance(event, AlertEvent):
                    self.open[event.id] = event
                    if event.state == "cleared":
                        del self.open[event.id]
        self.check()

    def capture(self, sent):
        def record(sniffer, time_s, frame):
            self.packets.append((sniffer, NOON.timestamp() + time_s + self.clock_errors_s[sniffer], frame))

        for one, time_s, identities in sent:
            if one.link == "wifi":
                record(self.transmitters.index(one) % 2, time_s, as_beacon(*identities))
                self.captured.append((one, time_s))
        for sniffer in (0, 1):
            record(sniffer, self.now_s, bytes(30))

    def check_the_capture(self):
        """At each broadcast, the intruders that were heard shortly before have their full alerts."""
        result = scan_packets((105, 105), self.packets, airfield())
        assert_well_formed(result.events)
        assert abs(result.summary.duration_s - self.now_s) < 10
        captured, standing, spans_s = iter(self.captured), {}, {}
        for event in result.events:
            if isinstance(event, AlertEvent):
                standing[event.id] = event
            elif isinstance(event, IdentityEvent):
                sender, now_s = next(captured)
                for one, (first_s, last_s) in spans_s.items():
                    if now_s - last_s < one.silence_s - 1 and now_s - first_s > 1:
                        told = [each for each in standing.values() if each.state != "cleared" and one.is_told_by(each)]
                        assert max((alert.rank for alert in told), default=-1) >= one.least, f"at {now_s} s: {told}"
                if sender.is_told_by:
                    first_s, last_s = spans_s.get(sender, (now_s, now_s))
                    spans_s[sender] = first_s if now_s - last_s < sender.silence_s else now_s, now_s

    def check(self):
        assert self.has_had_a_stranger or not any(alert.is_urgent for alert in self.open.values())
        for one in self.transmitters:
            if not (one.is_told_by and one.heard):
                continue
            if self.now_s - one.heard[-1] > one.silence_s:
                one.reached, one.heard = -1, []
                continue
            told = [alert for alert in self.open.values() if one.is_told_by(alert)]
            rank = max((alert.rank for alert in told), default=-1)
            is_overdue = self.now_s - max(one.heard[0], self.zero_s) > 30
            wanted = max(one.reached, one.least if is_overdue else -1)
            assert rank >= wanted, f"{one.link} at {self.now_s} s should be {SEVERITIES[wanted]}: {told}"
            if len(one.heard) > 2:
                own = [alert.rank for alert in told if alert.serial or alert.tag or one.says(0) == ()]
                one.reached = max(one.reached, min(max(own, default=-1), one.most))


Airspace.TestCase.settings = settings(max_examples=40, stateful_step_count=25, phases=[Phase.generate])
TestAirspace = Airspace.TestCase
