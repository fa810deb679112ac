"""How often levels tie signals to the right or wrong aircraft and tell two senders apart, and what tracking costs.

All traffic is simulated.

    python benchmarks/verdicts.py [ties] [senders] [speed]
"""

import sys
import time
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from skysift import Scene, Signal, scan
from skysift.airspace.aircraft import Aircraft, Sighting
from skysift.airspace.association import Associator
from skysift.airspace.tracker import Tracker
from skysift.core.bursts import Burst, Match
from skysift.core.events import Clock
from skysift.emitters.emitter import Emitter
from skysift.emitters.grouping import Grouper
from skysift.links import LINKS
from skysift.links.droneid.generate import PERIOD_S
from skysift.messages.example import example_at

FLIGHTS = 300
FLIGHT_S = 300
SEEDS = range(4800, 4824)  # none was used in tuning
CHUNK_S = 0.034


def tied(rng, is_its_own):
    """For each of an O4's broadcasts, whether it and its video are tied to a Remote ID that a Wi-Fi card hears.

    Levels wander by 2 dB a broadcast. They are measured to 0.5 dB, and the card rounds its own to 1 dB.
    """
    count = int(FLIGHT_S / PERIOD_S)
    levels_db = np.zeros((count, 2))
    for index in range(1, count):
        levels_db[index] = 0.9 * levels_db[index - 1] + 2 * rng.standard_normal(2)
    levels_db = levels_db[:, [0, 0, 0] if is_its_own else [0, 1, 1]] + 0.5 * rng.standard_normal((count, 3))
    video_match, hidden_match = (Match(LINKS[name].type, 0.97, (), 9e6) for name in ("ocusync", "dji-droneid"))
    said, hidden = example_at(0), replace(example_at(0), serial=None, encrypted=True, tag="00c0ffee")
    friend, video, o4, associator, ties = Aircraft(Sighting(said, "wifi", 0)), None, None, Associator(), []
    for index, (card_db, video_db, hidden_db) in enumerate(levels_db.tolist()):
        time_s = index * PERIOD_S
        burst = Burst(time_s, 1e-3, 0, 9e6, None, video_db, match=video_match)
        broadcast = Sighting(hidden, "dji-droneid", time_s, burst=replace(burst, snr_db=hidden_db, match=hidden_match))
        video, o4 = video or Emitter(burst, scattered=False), o4 or Aircraft(broadcast)
        video.add(burst, 0)
        associator.hear(o4, broadcast, None)
        associator.hear(friend, Sighting(said, "wifi", time_s, level_dbm=round(card_db - 70)), None)
        associator.pair([friend, o4], [video])
        ties.append([associator.owners.get(one) is friend for one in (o4, video)])
    return ties


def ties():
    rng = np.random.default_rng(0)
    own, other = (np.array([tied(rng, is_its_own) for _ in range(FLIGHTS)]) for is_its_own in (True, False))
    for name, its, others in zip(("encrypted DroneID", "video"), own.T, other.T, strict=True):
        print(
            f"Its own {name}: tied after {np.median(its.argmax(axis=0)) * PERIOD_S:.1f} s, {its.mean():.1%} of the time"
        )
        print(f"Another's: tied in {others.any(axis=0).sum()} of {FLIGHTS} flights, {others.mean():.3%} of the time")


def alert_count(link, seed, is_joined):
    """In a second of samples: a steady link that one 20 dB louder joins halfway, or one link that fades."""
    first = Signal(link, offset_hz=3e6, snr_db=(8, 12, 16, 20)[seed % 4])
    signals = [first, replace(first, snr_db=first.snr_db + 20, start_s=0.5013)] if is_joined else [first]
    speed_m_s = 0 if is_joined else (0.1, 0.3, 1, 3, 10, 30)[seed // 4 % 6]
    return len(scan(Scene(signals, 20e6, 1.0, 5800e6, seed=seed, speed_m_s=speed_m_s).recording()).alerts)


def senders():
    for link in ("analog-video", "ocusync"):
        joined, fading = ([alert_count(link, seed, both) for seed in SEEDS] for both in (True, False))
        print(f"{link}, joined by a louder one: scenes by their number of alerts {dict(Counter(joined))}")
        print(f"{link}, fading alone: {dict(Counter(fading))}")


def speed():
    """The tracker on chunks of 100 ambient bursts in five tracks, and the writing of burst events."""
    matches = [Match(LINKS["wifi"].type, 0.97, (), 17e6)] * 3 + [Match(LINKS["bluetooth"].type, 0.9, (), None), None]
    grouper, tracker, clock, spent_s = Grouper(61.44e6), Tracker(), Clock("test", None), 0.0
    for start_s in np.arange(3000) * CHUNK_S:
        bursts = [
            Burst(start_s + n * 3e-4, 2e-4, (n % 5 - 1) % 4 * 20e6 - 40e6, 1e6, 2.44e9, 20.0, match=matches[n % 5])
            for n in range(100)
        ]
        heard, began_s = grouper.add(bursts), time.process_time()
        list(tracker.update(bursts, heard, (), clock, start_s + CHUNK_S))
        spent_s += time.process_time() - began_s
    print(f"An ambient chunk takes the tracker {spent_s / 3000 * 1e6:.1f} us")
    scene = Scene([Signal("wifi", "g-busy"), Signal("bluetooth")], 20e6, 0.1, 2437e6)
    events = scan(scene.recording(), bursts=True, start_time=datetime.now(UTC)).bursts * 500
    began_s = time.process_time()
    for event in events:
        event.to_json()
    print(f"A burst event takes {(time.process_time() - began_s) / len(events) * 1e6:.1f} us to write")


if __name__ == "__main__":
    for name in sys.argv[1:] or ("ties", "senders", "speed"):
        {"ties": ties, "senders": senders, "speed": speed}[name]()
