"""Tells files that hold no binary samples at all, by their first bytes."""

import re

import numpy as np

from skysift.core.errors import SkysiftError
from skysift.sources.captures.pcap import MAGICS

_FOREIGN = {
    "audio": (b"fLaC\0", b"OggS\0", b"ID3\x03\0", b"ID3\x04\0"),
    "a picture or document": (b"\x89PNG\r\n", b"\xff\xd8\xff\xe0\0\x10JFIF", b"%PDF-"),
    "a 7-Zip archive, which must be unpacked first": (b"7z\xbc\xaf\x27\x1c",),
    "a packet capture, which is read only unpacked, and without --format": tuple(MAGICS),
}
_TEXT = re.compile(rb"[^\0-\x08\x0b\x0c\x0e-\x1f\x7f]*\n[^\0-\x08\x0b\x0c\x0e-\x1f\x7f]*|[-+.\deE ]+,[-+.,\deE ]+")


def is_text(head: bytes) -> bool:
    """Samples that reach a line feed reach the control characters on either side of it too."""
    if head.startswith((b"\xff\xfe", b"\xfe\xff")):
        head = head.decode("utf-16", "replace").encode()
    is_mostly_ascii = 3 * np.count_nonzero(np.frombuffer(head, np.uint8) > 127) < len(head)
    return bool(is_mostly_ascii and not re.search(rb"[\0-\x08]", head) and _TEXT.fullmatch(head))


def refuse_if_foreign(head: bytes) -> None:
    """Refuse a file whose first bytes show that it holds something other than samples."""
    if is_text(head):
        is_pointer = head.startswith(b"version https://git-lfs")
        cure = "fetch the samples with git lfs pull" if is_pointer else "if it lists I and Q, rename it to .csv"
        raise SkysiftError(f"it is text, not binary samples; {cure}")
    for what, magics in _FOREIGN.items():
        if head.startswith(magics):
            raise SkysiftError(f"it is {what}; give a recording of IQ samples")
