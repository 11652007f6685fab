"""Answers and verdicts that were paid for once."""

import json
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

from nemo_opsa.console import log, progress

Item = TypeVar("Item")


class Cache:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._checked = False

    def map(
        self,
        compute: Callable[[list[Item]], Sequence[Any]],
        items: Sequence[Item],
        keys: Sequence[str],
        *,
        chunk_size: int,
        title: str,
    ) -> list[Any]:
        """`compute(items)`, run only on the keys not yet stored. Values are JSON; None is never stored.

        Each chunk is committed whole, so an interrupted call carries on with the same chunks.
        """
        with closing(self._connect()) as database:
            found: dict[str, Any] = {}
            missing: dict[str, Item] = {}
            for key, item in zip(keys, items, strict=True):
                if row := database.execute("SELECT value FROM entries WHERE key = ?", (key,)).fetchone():
                    found[key] = json.loads(row[0])
                else:
                    missing[key] = item
            pending = list(missing)
            with progress(title, len(pending)) as advance:
                for start in range(0, len(pending), chunk_size):
                    chunk = pending[start : start + chunk_size]
                    found.update(zip(chunk, compute([missing[key] for key in chunk]), strict=True))
                    rows = [(key, json.dumps(found[key])) for key in chunk if found[key] is not None]
                    with database:
                        database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?)", rows)
                    advance(len(chunk))
        return [found[key] for key in keys]

    def _connect(self) -> sqlite3.Connection:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        database = sqlite3.connect(self._path)
        try:
            database.execute("CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value TEXT)")
            if not self._checked and database.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                raise sqlite3.DatabaseError
            self._checked = True
        except sqlite3.OperationalError:
            raise
        except sqlite3.DatabaseError:
            database.close()
            log.warning("%s is damaged. Starting a new cache.", self._path)
            self._path.replace(self._path.with_suffix(".damaged"))
            return self._connect()
        return database
