"""Any wide, video-like link in a drone band that nothing else explains, OFDM or not."""

from skysift.links.link import Link
from skysift.links.unknown_video.generate import WAVEFORMS
from skysift.links.unknown_video.recognise import UNKNOWN_VIDEO, StrangerDetector

LINK = Link(UNKNOWN_VIDEO, WAVEFORMS, sequence_detector=StrangerDetector)
