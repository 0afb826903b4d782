"""The log of conversations, and the files beside it that hold the open ones through a kill."""

import glob
import logging
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from parlai_pmem.errors import InputError
from parlai_pmem.serving.history import dialog_in, opening_in
from parlai_pmem.serving.journal import Journal
from parlai_pmem.serving.stores.sqlite import SqliteStore
from parlai_pmem.serving.stores.store import StoreError

log = logging.getLogger(__name__)


class Logbook:
    def __init__(self, path: str | Path) -> None:
        self._journal = Journal(path)
        self._is_failing = False
        self.unlogged = 0  # conversations that had to be left for the next start

    def add(self, events: Sequence[str]) -> bool:
        """False if the write failed."""
        dialog = dialog_in(events)
        try:
            # A worker may have been killed after its write, and before it told the store.
            if opening_in(events[0]).is_logged and dialog["turns"]:
                self._journal.append(dialog, unless_recent=True)
        except OSError as error:
            if not self._is_failing:
                log.error(f"{self._journal.path}: can't be written: {error.strerror}")
            self._is_failing = True
            return False
        self._is_failing = False
        return True

    @contextmanager
    def own_store(self) -> Iterator[SqliteStore]:
        """A store for this process alone. Logs what killed servers left, and at the end its own."""
        path = self._journal.path.absolute()
        for left in sorted(path.parent.glob(f".{glob.escape(path.name)}.*.open")):
            with suppress(Timeout), self._emptied_afterwards(left):  # unless its server lives
                pass
        own = path.with_name(f".{path.name}.{secrets.token_hex(4)}.open")
        with self._emptied_afterwards(own) as store:
            yield store

    @contextmanager
    def _emptied_afterwards(self, path: Path) -> Iterator[SqliteStore]:
        lock = Path(f"{path}.lock")
        with FileLock(lock, timeout=0, thread_local=False):
            try:
                store = SqliteStore(path)
            except StoreError as error:
                raise InputError(f"{path}: can't hold the open conversations: {error}") from None
            try:
                yield store
            finally:
                self._empty(store, path)
        lock.unlink(missing_ok=True)

    def _empty(self, store: SqliteStore, path: Path) -> None:
        for id in store.ids():
            if (events := store.read(id, 0, 0)) and self.add(events):
                store.remove(id, len(events))
        self.unlogged = store.count()
        store.close()
        if self.unlogged:
            log.error(f"Conversations left in {path} for the next start: {self.unlogged:,}")
        else:
            path.unlink(missing_ok=True)
