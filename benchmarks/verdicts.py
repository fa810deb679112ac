"""How often levels tie a video link to the right or wrong aircraft, and tell two senders on one channel from one.

All traffic is simulated. Run it with no arguments.
"""

from collections import Counter
from dataclasses import replace

import numpy as np

from skysift import Scene, Signal, scan
from skysift.airspace.aircraft import Aircraft, Sighting
from skysift.airspace.association import Associator
from skysift.core.bursts import Burst, Match
from skysift.emitters.emitter import Emitter
from skysift.links.droneid.generate import PERIOD_S
from skysift.links.ocusync.standard import OCUSYNC
from skysift.messages.example import example_at

FLIGHTS = 300
FLIGHT_S = 300
SCENES = 24


def tied(rng, is_its_own):
    """For each broadcast, whether the link is tied. Levels wander by 2 dB a broadcast, and are measured to 0.5 dB."""
    count = int(FLIGHT_S / PERIOD_S)
    levels_db = np.zeros((count, 2))
    for index in range(1, count):
        levels_db[index] = 0.9 * levels_db[index - 1] + 2 * rng.standard_normal(2)
    levels_db = levels_db[:, [0, 0] if is_its_own else [0, 1]] + 0.5 * rng.standard_normal((count, 2))
    match, associator = Match(OCUSYNC, 0.97, (), 9e6), Associator()
    aircraft, video, ties = Aircraft(Sighting(example_at(0), "dji-droneid", 0)), None, []
    for index, (ours_db, theirs_db) in enumerate(levels_db.tolist()):
        burst = Burst(index * PERIOD_S, 1e-3, 0, 9e6, None, theirs_db, match=match)
        video = video or Emitter(burst, scattered=False)
        video.add(burst, 0)
        associator.compare(aircraft, replace(burst, snr_db=ours_db, match=None), [video])
        associator.pair([aircraft], [video])
        ties.append(video in associator.owners)
    return ties


def alert_count(link, seed, is_joined):
    """In a second of samples: a steady link that one 20 dB louder joins halfway, or one link that fades."""
    first = Signal(link, offset_hz=3e6, snr_db=(8, 12, 16, 20)[seed % 4])
    signals = [first, replace(first, snr_db=first.snr_db + 20, start_s=0.5013)] if is_joined else [first]
    speed_m_s = 0 if is_joined else (0.1, 0.3, 1, 3, 10, 30)[seed // 4 % 6]
    return len(scan(Scene(signals, 20e6, 1.0, 5800e6, seed=seed, speed_m_s=speed_m_s).recording()).alerts)


def main():
    rng = np.random.default_rng(0)
    own, other = (np.array([tied(rng, is_its_own) for _ in range(FLIGHTS)]) for is_its_own in (True, False))
    print(
        f"Its own link: tied after {np.median(own.argmax(axis=1)) * PERIOD_S:.1f} s, for {own.mean():.1%} of the time"
    )
    print(f"Another's: tied in {other.any(axis=1).sum()} of {FLIGHTS} flights, for {other.mean():.3%} of the time")
    for link in ("analog-video", "ocusync"):
        joined, fading = ([alert_count(link, seed, both) for seed in range(SCENES)] for both in (True, False))
        print(f"{link}, joined by a louder one: scenes by their number of alerts {dict(Counter(joined))}")
        print(f"{link}, fading alone: {dict(Counter(fading))}")


if __name__ == "__main__":
    main()
