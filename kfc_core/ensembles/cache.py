"""Results kept on disk, for ``memory=`` and the bench. What cannot be keyed is computed again.

A key covers an object's pickle and the code that it names. Only libraries, KFC and its plugins
count as known code: a user's function may read any global, module or file.
"""

import hashlib
import io
import os
import pickle
import site
import sys
import uuid
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import joblib
from sklearn import get_config
from sklearn.utils import check_random_state

from kfc_core.registry import catalog

T = TypeVar("T")
_DIGEST = hashlib.sha256().digest_size
_SITES = (*site.getsitepackages(), site.getusersitepackages())
_LIBRARIES = tuple(folder for folder in _SITES if folder.endswith("-packages"))


@dataclass(frozen=True)
class Key:
    """What a result is of, and a digest of the code behind it; or why there is no key."""

    subject: str = ""
    code: str = ""
    refusal: str = ""

    def __add__(self, other: "Key") -> "Key":
        refusal = self.refusal or other.refusal
        return Key(self.subject + other.subject, self.code + other.code, refusal)


class _Sources(pickle.Pickler):
    """Collects the packages that an object is made of, and the files that it names."""

    def __init__(self) -> None:
        super().__init__(io.BytesIO())
        self.packages = {"numpy", "pandas", "scipy", "sklearn"}  # whatever else it uses, uses these
        self.files: list[str] = []

    def persistent_id(self, item: Any) -> None:
        if isinstance(item, str | os.PathLike) and os.path.isfile(item):
            self.files.append(str(item))
        for owner in item.__mro__ if isinstance(item, type) else [item]:
            self.packages.add((getattr(owner, "__module__", "") or "builtins").partition(".")[0])


def key_of(subject: Any, *packages: str, data: Any = None) -> Key:
    """Return the key of an object, of these imported packages, and of data that holds no code."""
    sources = _Sources()
    try:
        sources.dump(subject)
        hashed = joblib.hash((subject, data, get_config()), coerce_mmap=True)
    except Exception:  # each library refuses in its own way
        return Key(refusal="it holds what cannot be pickled, such as a lambda")
    if sources.files:
        return Key(refusal=f"it may read the file {sources.files[0]!r}")
    names = sorted({*sources.packages, *packages} - sys.stdlib_module_names)
    return sum(map(_package_key, names), Key(hashed))


def _package_key(name: str) -> Key:
    """Tell a library by its version and its time of install, and KFC or a plugin by its source."""
    module = getattr(sys.modules.get(name), "__dict__", {})
    file = module.get("__file__") or next(iter(module.get("__path__", ())), "")
    if file.startswith(_LIBRARIES) and name != "__main__":
        return Key(code=f"{module.get('__version__')} {os.path.getmtime(file)}")
    plugins = [plugin.entry_point.split(":")[0].split(".")[0] for plugin in catalog.plugins()]
    if not file or name not in ("kfc_core", *plugins):
        return Key(refusal=f"it runs your own code, from {name!r}")
    paths = [path for folder in module.get("__path__", ()) for path in Path(folder).rglob("*.py")]
    return Key(code=joblib.hash([path.read_bytes() for path in sorted(paths) or [Path(file)]]))


def cached(
    folder: Path | None, key: Key | None, compute: Callable[[], T], anew: bool = False
) -> tuple[T, str]:
    """Return the stored result, or compute and store it; and the reason, if it cannot be stored.

    An entry that is damaged, or that other code made, is replaced.
    """
    if folder is None or key is None:
        return compute(), ""
    if key.refusal:
        return compute(), key.refusal
    path = folder / joblib.hash(key.subject)

    def seal(payload: bytes) -> bytes:
        return hashlib.sha256(key.code.encode() + payload).digest()

    with suppress(Exception):  # the file is missing, or its objects cannot be rebuilt
        stored = path.read_bytes()
        if not anew and stored[:_DIGEST] == seal(stored[_DIGEST:]):
            return pickle.loads(stored[_DIGEST:]), ""

    # random_state=None means numpy's global generator, so a draw from it shows a missing seed.
    generator = pickle.dumps(check_random_state(None))
    result = compute()
    if pickle.dumps(check_random_state(None)) != generator:
        return result, "it draws random numbers, and has no random_state"
    try:
        payload = pickle.dumps(result)
    except Exception:
        return result, "its fit cannot be pickled"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(f".{uuid.uuid4().hex}")
        draft.write_bytes(seal(payload) + payload)
        draft.replace(path)
    except OSError as error:
        warnings.warn(f"Results cannot be kept in {folder}: {error.strerror}.", stacklevel=2)
        return result, "the folder cannot be written to"
    return result, ""
