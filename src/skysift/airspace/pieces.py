"""Joins the pieces of one video link, which the tunings of a sweep each place differently."""

from collections.abc import Collection

from skysift.airspace.association import EDGE_LOSS_DB
from skysift.airspace.track import Subject, Track, is_video
from skysift.emitters.emitter import Emitter

_OVERLAPPING = 0.8  # of a channel: two links as near as that would jam each other


def _is_seen_from_the_side(piece: Emitter, whole: Emitter) -> bool:
    """Whether they are one link. A tuning that holds only part of a channel misplaces it, by up to its width."""
    if piece.link != whole.link or piece.scattered or whole.scattered or (piece.drowns and not whole.drowns):
        return False
    bursts = [*piece.recent, *whole.recent]
    tunings = {one.center_hz for one in bursts}
    channel_hz = max((one.match and one.match.channel_hz) or 0 for one in bursts)
    is_as_loud = abs((piece.snr_db or 0) - (whole.snr_db or 0)) < EDGE_LOSS_DB
    return len(tunings) > 1 and is_as_loud and abs(piece.position_hz - whole.position_hz) < _OVERLAPPING * channel_hz


class Pieces:
    """The pieces of a link that alerts share its track, which follows the one that is heard most."""

    def __init__(self, tracks: dict[Subject, Track]) -> None:
        self._tracks = tracks
        self.wholes: dict[Emitter, Emitter] = {}
        """The emitter whose track each piece shares."""

    def without(self, links: list[Emitter], lost: Collection[Emitter]) -> list[Emitter]:
        """The links that were heard, less those that are pieces of another."""
        tracks = self._tracks
        newcomers = [link for link in links if link not in tracks and is_video(link)]
        if not (newcomers or self.wholes):
            return links
        alerting = [one for one, track in tracks.items() if is_video(one) and track.is_alerting_in_full]
        pieces = {piece: whole for piece, whole in self.wholes.items() if whole in alerting and piece not in lost}
        for link in newcomers:
            wholes = (one for one in alerting if isinstance(one, Emitter) and _is_seen_from_the_side(link, one))
            if link not in pieces and (whole := next(wholes, None)):
                pieces[link] = whole
        for whole in set(pieces.values()):
            others = [piece for piece in pieces if pieces[piece] is whole]
            best = max(others, key=lambda one: one.airtime_s)
            if whole in lost or best.airtime_s > 2 * whole.airtime_s:
                track = tracks[best] = tracks.pop(whole)
                track.subject = best
                pieces |= dict.fromkeys(others if whole in lost else [*others, whole], best)
                del pieces[best]
        self.wholes = pieces
        return [link for link in links if link not in pieces]
