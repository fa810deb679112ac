"""Alerts in hours of simulated drone-free air, and the bound that they put on the rate."""

import argparse
from collections import Counter
from functools import partial

import scipy.stats
from drone_free_air import EPISODE_S, scan_episode

from skysift.core.parallel import Failure, Workers

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--seed", type=int, default=10_000)
    parser.add_argument("--first-episode", type=int, default=0)
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    episode_count, alert_count, bursts = round(options.minutes * 60 / EPISODE_S), 0, Counter()
    episodes = range(options.first_episode, options.first_episode + episode_count)
    with Workers(count=options.workers) as pool:
        for done, result in enumerate(pool.map(partial(scan_episode, options.seed), episodes), 1):
            if isinstance(result, Failure):
                raise SystemExit(result.message)
            alerts, by_link = result
            bursts.update(by_link)
            alert_count += len(alerts)
            for alert in alerts:
                print(alert, flush=True)
            if done * EPISODE_S % 60 == 0:
                print(f"{done * EPISODE_S // 60} minutes, {alert_count} alerts", flush=True)
    hours = episode_count * EPISODE_S / 3600
    bound = scipy.stats.chi2.ppf(0.95, 2 * alert_count + 2) / 2 / hours
    print(
        f"{alert_count} alerts in {hours:.2f} h: under {bound:.1f} an hour, at 95% confidence. Bursts: {dict(bursts)}"
    )
