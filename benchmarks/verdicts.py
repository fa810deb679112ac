"""How often levels tie a video link to the right or wrong aircraft.

All traffic is simulated. Run it with no arguments.
"""

from dataclasses import replace

import numpy as np

from skysift.airspace.aircraft import Aircraft, Sighting
from skysift.airspace.pairing import Pairer
from skysift.core.bursts import Burst, Match
from skysift.emitters.emitter import Emitter
from skysift.links.droneid.generate import PERIOD_S
from skysift.messages.example import example_at

FLIGHTS = 300
FLIGHT_S = 300


def tied(rng, is_its_own):
    """For each broadcast, whether the link is tied. Levels wander by 2 dB a broadcast, and are measured to 0.5 dB."""
    count = int(FLIGHT_S / PERIOD_S)
    levels_db = np.zeros((count, 2))
    for index in range(1, count):
        levels_db[index] = 0.9 * levels_db[index - 1] + 2 * rng.standard_normal(2)
    levels_db = levels_db[:, [0, 0] if is_its_own else [0, 1]] + 0.5 * rng.standard_normal((count, 2))
    match, pairer = Match("ocusync", "drone", 0.97, (), 9e6), Pairer()
    aircraft, video, ties = Aircraft(Sighting(example_at(0), "dji-droneid", 0)), None, []
    for index, (ours_db, theirs_db) in enumerate(levels_db.tolist()):
        burst = Burst(index * PERIOD_S, 1e-3, 0, 9e6, None, theirs_db, match=match)
        video = video or Emitter(burst, scattered=False)
        video.add(burst, 0)
        pairer.compare(aircraft, replace(burst, snr_db=ours_db, match=None), [video])
        pairer.pair([aircraft], [video])
        ties.append(video in pairer.owners)
    return ties


def main():
    rng = np.random.default_rng(0)
    own, other = (np.array([tied(rng, is_its_own) for _ in range(FLIGHTS)]) for is_its_own in (True, False))
    print(
        f"Its own link: tied after {np.median(own.argmax(axis=1)) * PERIOD_S:.1f} s, for {own.mean():.1%} of the time"
    )
    print(f"Another's: tied in {other.any(axis=1).sum()} of {FLIGHTS} flights, for {other.mean():.3%} of the time")


if __name__ == "__main__":
    main()
