"""How quick the page and `history` are with a year of made-up history. It needs Chromium.

Every alert is stored whole, with a path, as if `[keep] days` were a year. That is the slowest case.

    python benchmarks/long_history.py [--alerts 100000]
"""

import argparse
import io
import random
import shutil
import sqlite3
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.request import urlopen

from playwright.sync_api import expect, sync_playwright

import skysift
from skysift.outputs.paths import Step
from skysift.outputs.records import Incident
from skysift.outputs.store.database import Changes, Database
from skysift.outputs.store.health import LONGEST_SPAN_S, HealthSpan

SITE = """time_zone = "Europe/Berlin"
[sensor]
latitude = 51.0
longitude = 7.0
[[zone]]
name = "runway"
radius_m = 1000
[keep]
days = 400
"""
DAYS, DAY_S, STEPS = 365, 86_400, 10
BANDS_HZ = ((2400e6, 2483.5e6), (5725e6, 5850e6))


def made_up_alert(number, raised_utc, chance):
    return skysift.AlertEvent(
        sensor_id="local",
        source="radio",
        time_utc=raised_utc,
        time_s=0.0,
        detail=None,
        id=f"A{number}",
        track=f"T{number}",
        state="raised",
        link="dji-droneid",
        kind="drone",
        mode="flying",
        frequency_hz=2.44e9,
        verdict="non-cooperative",
        reason="not authorised",
        severity="critical",
        proximity="inside",
        zone=chance.choice(["runway", "apron", "town"]),
        aircraft="DJI Mini 2",
        serial=f"SERIAL{chance.randrange(20_000):05}",
        height_m=50.0,
        latitude=chance.gauss(51, 0.005),
        longitude=chance.gauss(7, 0.008),
    )


def fill(folder, count):
    folder.mkdir()
    database, chance, start_utc = Database(folder, print), random.Random(0), datetime.now(UTC) - timedelta(DAYS)
    for day in range(DAYS):
        changes, day_at = Changes(), start_utc.timestamp() + day * DAY_S
        for number in range(day * count // DAYS, (day + 1) * count // DAYS):
            raised = made_up_alert(number, start_utc + timedelta(DAYS * number / count), chance)
            ended_utc = raised.time_utc + timedelta(seconds=STEPS)
            cleared = replace(raised, state="cleared", reason="no longer heard", time_utc=ended_utc)
            changes.incidents[raised.id] = Incident(raised.time_utc, raised, cleared, ended_utc)
            changes.alert_events += raised, cleared
            for second in range(STEPS):
                place = raised.latitude + second * 1e-4, raised.longitude
                changes.steps.append(Step(raised.track, raised.time_utc.timestamp() + second, *place, 50.0))
        for from_at in (day_at + part * LONGEST_SPAN_S for part in range(round(DAY_S / LONGEST_SPAN_S))):
            span = HealthSpan("local", "radio", from_at, from_at + LONGEST_SPAN_S, "ok", watched_hz=BANDS_HZ, duty=0.1)
            changes.health[from_at, span.name] = span
        database.save(changes, False, day_at + DAY_S)


@contextmanager
def timed(what) -> Iterator[None]:
    """The processor time is this process's, and so the sensor's and not the browser's."""
    began_s, used_s = time.perf_counter(), time.process_time()
    yield
    print(f"| {what} | {time.perf_counter() - began_s:.2f} | {time.process_time() - used_s:.2f} |", flush=True)


def browse(page, url, count):
    with timed("Open the page, until the alerts are listed"):
        page.goto(url)
        expect(page.locator("#alerts > *")).to_have_count(min(200, count))
    with timed("Open the history"):
        page.get_by_role("link", name="History").click()
        expect(page.locator("#found")).to_contain_text(f"{count:,} incidents")
    for label, text in (("Zone", "apron"), ("Serial or other id", "al0012")):
        before = page.locator("#found").text_content()
        with timed(f"Search by {label.lower()}"):
            page.get_by_label(label, exact=True).fill(text)
            page.locator("#search").dispatch_event("submit")
            expect(page.locator("#found")).not_to_have_text(before)
    with timed("Open an incident, with its replay"):
        page.locator("#results a").last.click()
        expect(page.locator("#replay-map .aircraft")).to_be_visible()


def report_while_polling(url):
    report = threading.Thread(target=lambda: urlopen(f"{url}api/report").read())
    waits_s = []
    with timed("The year's report"):
        report.start()
        while report.is_alive():
            began_s = time.perf_counter()
            urlopen(f"{url}api/live").read()
            waits_s.append(time.perf_counter() - began_s)
            report.join(0.3)
    print(f"| The banner's longest wait meanwhile | {max(waits_s):.2f} | |")


def as_format_1(folder, old_folder):
    """Copy what format 1 held into a store of that format."""
    from skysift.outputs.store.database import upgrade

    old_folder.mkdir()
    with closing(sqlite3.connect(old_folder / "skysift.db")) as connection:
        upgrade(connection, 0, 1)
        connection.execute("ATTACH ? AS new", [str(folder / "skysift.db")])
        for table in ("alerts", "steps"):
            columns = ", ".join(row[1] for row in connection.execute(f"PRAGMA main.table_info({table})"))
            connection.execute(f"INSERT INTO main.{table} SELECT {columns} FROM new.{table}")
        connection.commit()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--alerts", type=int, default=100_000)
    alert_count = parser.parse_args().alerts
    expect.set_options(timeout=60_000)
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        fill(state := Path(name, "state"), alert_count)
        Path(name, "site.toml").write_text(SITE)
        site, size_mb = skysift.load_site(Path(name, "site.toml")), (state / "skysift.db").stat().st_size / 1e6
        print(f"{alert_count:,} alerts in {size_mb:,.0f} MB\n| Step | Seconds | Processor seconds |")
        quiet = ["--disable-background-networking", "--disable-component-update", "--no-first-run"]
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet).new_page()
        with timed("Start and stop the station"), skysift.Station(site, state_folder=state, page=None):
            pass
        with skysift.Station(site, state_folder=state, page="0") as station:
            browse(tab, station.page_url, alert_count)
            tab.close()
            report_while_polling(station.page_url)
        with timed("One incident's report"):
            skysift.history(state, alert="A7").write(io.StringIO(), "html")
        as_format_1(state, old := Path(name, "old"))
        with timed("Upgrade from format 1"), skysift.Station(site, state_folder=old, page=None):
            pass
