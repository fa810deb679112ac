"""A site file that may be edited while it is in use."""

import os
from contextlib import suppress
from pathlib import Path

from skysift.core.documents import read_document
from skysift.core.errors import SkysiftError
from skysift.site.loading import as_list, load_site
from skysift.site.site import Site

_FILE_KEYS = {"zone": "geojson", "allow": "intent"}


def _signature(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class SiteFollower:
    """Notices changes to a site file and to the files that it names."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path)
        self._files = [self._path]
        self._note_files()
        self._loaded = self._seen = self._signatures()

    def poll(self, before_edit: Site) -> Site | None:
        """Load the site once its files have changed and kept still. A broken one raises `SkysiftError`, once."""
        before, self._seen = self._seen, self._signatures()
        # An editor empties a file before it writes it, and an empty site is a valid one.
        if self._seen != before or self._seen == self._loaded:
            return None
        self._note_files()
        self._loaded = self._seen = self._signatures()
        site = load_site(self._path)
        if before_edit.outputs and (signature := self._seen[0]) and not signature[1]:
            raise SkysiftError(f"{self._path}: it is empty, as a save to a full disk leaves it; write it again")
        return site

    def _signatures(self) -> list[tuple[int, ...] | None]:
        return [_signature(path) for path in self._files]

    def _note_files(self) -> None:
        """Zones and intents may be in files of their own. What is wrong with any of them is for the loader to say."""
        with suppress(OSError, SkysiftError, TypeError):
            tables = read_document(self._path, "TOML")
            named = (
                entry[key]
                for table, key in _FILE_KEYS.items()
                for entry in as_list(tables.get(table, []))
                if key in entry
            )
            self._files = [self._path, *(self._path.parent / name for name in named)]
