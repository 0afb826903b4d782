"""A store in an SQLite file, for the processes of one machine, or in memory."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from parlai_pmem.serving.stores.store import (
    EXPIRED_AT_ONCE,
    SECONDS_TO_ANSWER,
    SECONDS_TO_CLOSE,
    StoreError,
)

_SET_UP = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA secure_delete = ON;
PRAGMA temp_store = MEMORY;
PRAGMA foreign_keys = ON;
CREATE TABLE IF NOT EXISTS pmem_conversations (
    id TEXT PRIMARY KEY, length INTEGER, used REAL, taken REAL DEFAULT 0
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS pmem_conversations_used ON pmem_conversations (used);
CREATE TABLE IF NOT EXISTS pmem_events (
    id TEXT REFERENCES pmem_conversations ON DELETE CASCADE, position INTEGER, event TEXT,
    PRIMARY KEY (id, position)
);
"""


class SqliteStore:
    def __init__(self, path: Path | None = None) -> None:
        self.path, self.may_wait = path, bool(path)
        self._lock, self._has_removed = threading.Lock(), False
        try:
            self._database = sqlite3.connect(
                path or ":memory:", timeout=SECONDS_TO_ANSWER, check_same_thread=False
            )
            self._database.executescript(_SET_UP)
            self.count()  # which opens the write-ahead log
            for suffix in ("", "-wal", "-shm") if path else ():
                Path(f"{path}{suffix}").chmod(0o600)
        except (OSError, sqlite3.Error) as error:
            raise StoreError(getattr(error, "strerror", error)) from None

    def count(self) -> int:
        with self._transaction() as database:
            return database.execute("SELECT count(*) FROM pmem_conversations").fetchone()[0]

    def append(self, id: str, length: int, event: str) -> bool:
        start = "INSERT OR IGNORE INTO pmem_conversations VALUES (:id, 1, :now, 0)"
        extend = """UPDATE pmem_conversations SET length = length + 1, used = :now
            WHERE id = :id AND length = :length"""
        given = {"id": id, "length": length, "now": time.time()}
        with self._transaction() as database:
            if is_next := bool(database.execute(extend if length else start, given).rowcount):
                database.execute("INSERT INTO pmem_events VALUES (?, ?, ?)", (id, length, event))
            return is_next

    def read(self, id: str, start: int, used_since: float) -> list[str] | None:
        query = """SELECT event FROM pmem_conversations AS own
            LEFT JOIN pmem_events AS events ON events.id = own.id AND position >= ?
            WHERE own.id = ? AND used >= ? ORDER BY position"""
        with self._transaction() as database:
            rows = database.execute(query, (start, id, used_since)).fetchall()
        return [event for (event,) in rows if event] if rows else None

    def touch(self, id: str) -> None:
        with self._transaction() as database:
            database.execute(
                "UPDATE pmem_conversations SET used = ? WHERE id = ?", (time.time(), id)
            )

    def take_idle(self, unused_since: float) -> list[str]:
        query = (
            "SELECT id FROM pmem_conversations WHERE used < ? AND taken < ? ORDER BY used LIMIT ?"
        )
        now = time.time()
        with self._transaction() as database:
            if self._has_removed:  # their words are still in the write-ahead log
                self._has_removed = database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[
                    0
                ]
            database.execute("BEGIN IMMEDIATE")
            given = unused_since, now - SECONDS_TO_CLOSE, EXPIRED_AT_ONCE
            ids = [id for (id,) in database.execute(query, given)]
            database.executemany(
                "UPDATE pmem_conversations SET taken = ? WHERE id = ?", ((now, id) for id in ids)
            )
        return ids

    def remove(self, id: str, length: int) -> bool:
        query = "DELETE FROM pmem_conversations WHERE id = ? AND length = ?"
        with self._transaction() as database:
            self._has_removed = True
            return bool(database.execute(query, (id, length)).rowcount)

    def ids(self) -> list[str]:
        with self._transaction() as database:
            return [
                id for (id,) in database.execute("SELECT id FROM pmem_conversations ORDER BY used")
            ]

    def close(self) -> None:
        with self._lock:
            self._database.close()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._database:
                yield self._database
        except sqlite3.Error as error:
            raise StoreError(error) from None
