"""From `--store URL` to a store."""

import re
from pathlib import Path

from parlai_pmem.errors import InputError
from parlai_pmem.serving.stores.sqlite import SqliteStore
from parlai_pmem.serving.stores.store import Store, StoreError

_PASSWORD = re.compile(r"(?<=//).*@|\?.*")


def open_store(url: str | Path) -> Store:
    """A URL of Redis; or an SQLite file, by its path or as `sqlite:///PATH`."""
    scheme, is_url, _ = str(url).partition("://")
    try:
        if is_url and scheme in ("redis", "rediss", "unix"):
            from parlai_pmem.serving.stores.redis import RedisStore  # slow to import

            return RedisStore(str(url))
        if is_url and not str(url).startswith("sqlite:///"):
            raise StoreError("give a file's path, sqlite:///PATH or redis://HOST:PORT")
        return SqliteStore(Path(str(url).removeprefix("sqlite:///")).expanduser().absolute())
    except (StoreError, ValueError) as error:
        raise InputError(f"{_PASSWORD.sub('', str(url))}: can't be the store: {error}") from None
