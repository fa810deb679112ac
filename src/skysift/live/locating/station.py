"""A merging station's side of locating: it plans common dwells, asks for snippets, and makes a fix a second."""

import queue
import secrets
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count
from statistics import median

from skysift.live.locating.messages import Answer, Ask, Holdings, Plan, Send, decoded, encoded, radio_name, unpacked
from skysift.live.locating.rounds import Holding, Rounds, is_wanted, reference_cut
from skysift.live.network.channels import Key, track_id
from skysift.live.network.merging import Subject
from skysift.locate.calibration import Calibration
from skysift.locate.locator import Located
from skysift.locate.snippets import Cut, Snippet
from skysift.site.site import Site

_TICK_S, _ROUND_S, _RETRY_S, _HURRIED_FOR_S = 0.05, 0.8, 0.3, 4.0  # a new track is tried more often until it has a fix
_IDLE_TIMING_S = 8.0  # with nothing to locate, the clocks are kept matched by the references
_ANSWER_S, _FRESH_S = 0.7, 1.6
_MOST_AT_ONCE = 3  # tracks that are looked at in one round; more take turns
_VISIT_EVERY_S, _VISIT_AHEAD_S, _VISIT_S, _REFERENCE_VISIT_S, _RETUNE_S = 1.0, 0.25, 0.07, 0.035, 0.045
"""With their retunes, the two visits take a fifth of a sweep's time."""
_CLOCK_STEP_S = 3.0
_REMEMBERED_S = 10.0
_MOST_RADIOS = 128


def present_ns(radio: Holding, system_ns: int) -> int:
    """Give a sensor's present time. Its samples lag that while it is behind, but a replay's are its only clock."""
    newest_ns = radio.spans[-1].end_ns - round(radio.skew_s * 1e9)
    return system_ns if 0 < system_ns - newest_ns < _CLOCK_STEP_S * 1e9 else newest_ns


class StationLocator:
    """Run `run` on a thread of its own. Assign to `subjects` and `sensors` from any thread, and collect `results`."""

    def __init__(self, site: Callable[[], Site], calibration: Calibration) -> None:
        self._site, self._calibration = site, calibration
        self.subjects: Mapping[Key, Subject] = {}
        self.sensors: Mapping[str, Holding] = {}
        """Each working sensor that has a place, as its heartbeat gives it."""
        self.condition: tuple[str, tuple[str, ...]] | None = None
        """How it locates, and what is wrong. None while there is only one sensor."""
        self._results: queue.SimpleQueue[tuple[Key, list[Located]]] = queue.SimpleQueue()
        self._answers: queue.Queue[tuple[str, bytes]] = queue.Queue(_MOST_RADIOS)
        self._holdings: dict[str, tuple[Holdings, float]] = {}
        self._troubles: dict[str, tuple[str, float]] = {}
        self._first_s: dict[Key, float] = {}
        """When each track came, or minus infinity once it has had a good fix."""
        self._looked_s: dict[Key, float] = {}
        self._last_cuts: dict[Key, Cut] = {}
        self._turns, self._zero_ns, self._ahead_s = count(), time.time_ns(), -time.monotonic()
        self._rounds = self._new_rounds()

    def _new_rounds(self) -> Rounds:
        return Rounds(self._fetch, self._calibration, self._zero_ns, times_are_true=False)

    def receive(self, sensor: str, leaf: str, payload: bytes) -> None:
        """Take a `holding` or a `snippet`, from any thread."""
        if sensor not in self.sensors:
            return
        try:
            if leaf == "snippet":
                self._answers.put_nowait((sensor, payload))
            elif (holdings := decoded(Holdings, payload)) and all(one.sensor == sensor for one in holdings.radios):
                self._holdings = self._holdings | {sensor: (holdings, time.monotonic())}
        except queue.Full:
            pass
        except ValueError:
            self._trouble(sensor, f"What {sensor} holds is unreadable; check that it runs the same release")

    def results(self) -> Iterator[tuple[Key, list[Located]]]:
        """Give what has been located since the last call. The fixes are timed by `time.monotonic`."""
        while not self._results.empty():
            yield self._results.get()

    def _trouble(self, sensor: str, problem: str) -> None:
        self._troubles = self._troubles | {sensor: (problem, time.monotonic())}

    def run(self, send: Send, stop: threading.Event) -> None:
        """Locate until `stop` is set."""
        self._send, self._stop = send, stop
        round_s = planned_s = timed_s = -float("inf")
        while not stop.wait(_TICK_S):
            now_s, subjects = time.monotonic(), {key: one for key, one in self.subjects.items() if is_wanted(one)}
            self._first_s = {key: self._first_s.get(key, now_s) for key in subjects}
            if len(self.sensors) < 2:
                self.condition = None
                continue
            holdings = self._radios(now_s)
            # The first track is not kept waiting for the next plan.
            if now_s - planned_s >= (_RETRY_S if subjects and not self._last_cuts else _VISIT_EVERY_S):
                planned_s = now_s
                send(
                    "plan",
                    encoded(
                        Plan(
                            self._visits(subjects, holdings, now_s, now_s - timed_s > _IDLE_TIMING_S - 2),
                            bool(subjects),
                        )
                    ),
                )
            is_hurried = any(now_s - first_s < _HURRIED_FOR_S for first_s in self._first_s.values())
            if now_s - round_s >= (_RETRY_S if is_hurried else _ROUND_S):
                round_s, is_due = now_s, now_s - timed_s > _IDLE_TIMING_S
                try:
                    timed_s = now_s if self._round(subjects, holdings, now_s, is_due) else timed_s
                except (ArithmeticError, ValueError) as error:  # a sensor's numbers were absurd, and merging must go on
                    self._rounds = self._new_rounds()
                    self._trouble("", f"Locating failed, and has begun afresh: {error}")

    def _radios(self, now_s: float) -> dict[str, Holding]:
        """What every working radio holds. The sensors' time, which a replay's is not near ours, is followed too."""
        radios, aheads_s = {}, []
        for sensor, bare in self.sensors.items():
            holdings, heard_s = self._holdings.get(sensor) or (Holdings((bare,), 0), -float("inf"))
            for index, one in enumerate(holdings.radios[:4]):
                is_fresh = now_s - heard_s < _FRESH_S and one.spans
                radios[radio_name(sensor, index)] = (
                    one if is_fresh else replace(one, spans=(), moments={}, references={})
                )
                if is_fresh:
                    aheads_s.append((present_ns(one, holdings.now_ns) - self._zero_ns) * 1e-9 - heard_s)
        if aheads_s:
            if abs(median(aheads_s) - self._ahead_s) > _CLOCK_STEP_S:
                self._rounds = self._new_rounds()
            self._ahead_s = median(aheads_s)
        return radios

    def _visits(
        self, subjects: Mapping[Key, Subject], holdings: Mapping[str, Holding], now_s: float, times_clocks: bool
    ) -> tuple[Cut, ...]:
        """One track's band and then a reference's, each in turn."""
        clocks_ns = [
            one.now_ns + round((now_s - at_s) * 1e9) for one, at_s in self._holdings.values() if now_s - at_s < _FRESH_S
        ]
        start_ns, turn = int(median(clocks_ns or [time.time_ns()])) + round(_VISIT_AHEAD_S * 1e9), next(self._turns)
        references, visits, earlier, self._last_cuts = self._site().references, [], self._last_cuts, {}
        for key, subject in subjects.items():
            ids = {track_id(one.subject) for one in subject.group.reports}
            heard = (
                one.cut
                for radio in holdings.values()
                for own, its in radio.moments.items()
                if f"{radio.sensor}/{own}" in ids
                for one in its
            )
            if cut := max(heard, default=None) or earlier.get(key):
                self._last_cuts[key] = cut
        cuts = list(self._last_cuts.values())
        if cuts:
            visits.append(cuts[turn % len(cuts)]._replace(start_ns=start_ns, duration_s=_VISIT_S))
        if references and (cuts or times_clocks):
            start_ns += round((_VISIT_S + _RETUNE_S) * 1e9)
            visits.append(
                reference_cut(references[turn % len(references)])._replace(
                    start_ns=start_ns, duration_s=_REFERENCE_VISIT_S
                )
            )
        return tuple(visits)

    def _round(
        self, subjects: Mapping[Key, Subject], holdings: Mapping[str, Holding], now_s: float, is_due: bool
    ) -> bool:
        """Whether the clocks were timed."""
        rounds, site, ahead_s = self._rounds, self._site(), self._ahead_s
        rounds.begin(holdings, site, now_s + ahead_s)
        self._looked_s = {key: self._looked_s.get(key, 0.0) for key in subjects}
        waiting = sorted(subjects, key=self._looked_s.__getitem__)[:_MOST_AT_ONCE]
        targets = rounds.targets(subjects, dict.fromkeys(waiting, 1), newest=True)
        self._looked_s |= dict.fromkeys(waiting, now_s)
        has_looks = any(target.looks for target in targets.values())
        is_timed = (has_looks or is_due) and rounds.time_clocks(site, targets.values(), 1, now_s + ahead_s)
        for key, found in rounds.locate(targets, now_s + ahead_s).items():
            zero_utc = datetime.now(UTC) - timedelta(seconds=time.monotonic() + ahead_s)
            for one in found:
                one.fixes[:] = [
                    fix._replace(time_s=fix.time_s - ahead_s, time_utc=zero_utc + timedelta(seconds=fix.time_s))
                    for fix in one.fixes[-1:]
                ]
                if any(fix.source == "tdoa" for fix in one.fixes):
                    self._first_s[key] = -float("inf")
            self._results.put((key, found))
        rounds.withdraw_doubted(subjects)
        troubles = [text for text, at_s in self._troubles.values() if now_s - at_s < _REMEMBERED_S]
        if subjects and len(self.sensors) > 2 and (mute := [name for name, one in holdings.items() if not one.spans]):
            troubles.append(f"No samples are offered by {', '.join(mute)}, so only levels are used from there")
        self.condition = rounds.condition(bool(subjects)), (*rounds.locator.problems, *troubles)
        return is_timed

    def _fetch(self, cuts: Mapping[str, Cut]) -> dict[str, Snippet]:
        radios = self._radios(time.monotonic())
        waiting = {name: cut for name, cut in cuts.items() if name in radios and radios[name].spans}
        token, snippets, end_s = secrets.token_hex(6), dict[str, Snippet](), time.monotonic() + _ANSWER_S
        if waiting:
            self._send("ask", encoded(Ask(token, waiting)))
        while waiting and (left_s := end_s - time.monotonic()) > 0 and not self._stop.is_set():
            with suppress(queue.Empty, ValueError):
                sensor, payload = self._answers.get(timeout=min(left_s, 0.1))
                head, _, content = payload.partition(b"\n")
                if (
                    (answer := decoded(Answer, head)).token == token
                    and answer.radio in waiting
                    and radios[answer.radio].sensor == sensor
                ):
                    cut = waiting.pop(answer.radio)
                    if answer.refusal:
                        self._trouble(sensor, f"A snippet was refused by {sensor}: {answer.refusal[:100]}")
                    elif content:
                        snippets[answer.radio] = unpacked(cut, content, answer.run)
        for sensor in {radios[name].sensor for name in waiting}:  # it is not waited for again until it speaks
            self._holdings = self._holdings | {sensor: (self._holdings[sensor][0], -float("inf"))}
        return snippets
