"""The names in a pickle, and a plugin that changes its stored layout, in real processes."""

import importlib.metadata
import pickle
import shutil
import subprocess
import sys

import pytest

import kfc_core

FIRST = {
    "__init__.py": "",
    "rule.py": """
from dataclasses import dataclass
from kfc_core import BaseCombiner

@dataclass(frozen=True)
class Bias:
    size: float

class Helper:
    pass
""",
    "old/__init__.py": "",
    "old/shifted.py": """
from kfc_core import BaseCombiner
from kfc_shift.rule import Bias, Helper

class Shifted(BaseCombiner):
    def _fit(self, P, y):
        self.bias_, self.helper_ = Bias(float((y - P[:, 0]).mean())), Helper()

    def combine(self, P):
        return P[:, 0] + self.bias_.size
""",
}
SECOND = {
    "__init__.py": """
from kfc_core import add_aliases, public_names

KFC_FORMAT = 2
__getattr__, __dir__, __all__ = public_names(__name__, __file__)
add_aliases({"kfc_shift.old.shifted:Shifted": "kfc_shift.rule:Shift", "kfc_shift.rule:Bias": None})
""",
    "__init__.pyi": "from .rule import Shift as Shift",
    "rule.py": """
from kfc_core import BaseCombiner

class Helper:
    pass

class Shift(BaseCombiner):
    def __init__(self, share=1.0):
        self.share = share

    def combine(self, P):
        return P[:, 0] + self.share * self.shift_
""",
    "migration.py": """
from kfc_core import converts
from kfc_shift.rule import Shift

@converts(Shift)
def unwrap(cls, state):
    state["shift_"] = state.pop("bias_").size
""",
}
STORE = """
import pickle
from kfc_shift.old.shifted import Shifted
pickle.dump(Shifted().fit([[1.5], [2.5]], [3.75, 4.75]), open("first", "wb"))
"""
OPEN = """
import pickle
model = pickle.load(open("first", "rb"))
again = pickle.dumps(model)
assert b"Bias" not in again and b"old" not in again and type(model).__module__ == "kfc_shift"
print(model, model.predict([[1.0]]), pickle.loads(again).predict([[2.0]]))
state = model.__getstate__()
print(state["_kfc_format"], state["_plugin_formats"])
try:
    model.__setstate__(state | {"_plugin_formats": {"kfc_shift": 3}})
except ValueError as error:
    print(error)
"""


def run(folder, files, code):
    shutil.rmtree(folder / "kfc_shift", ignore_errors=True)
    for name, text in files.items():
        (path := folder / "kfc_shift" / name).parent.mkdir(exist_ok=True)
        path.write_text(text)
    return subprocess.check_output([sys.executable, "-c", code], cwd=folder, text=True).splitlines()


def test_a_plugin_moves_a_class_deletes_another_and_gains_a_parameter(tmp_path):
    run(tmp_path, FIRST, STORE)
    opened, formats, refusal = run(tmp_path, SECOND, OPEN)
    assert opened == "Shift() [3.25] [4.25]"
    assert formats == "3 {'kfc_shift': 2}"
    assert refusal.endswith("reads formats up to 2. Upgrade kfc-shift to open it.")


def test_a_module_that_never_existed_is_still_missing():
    with pytest.raises(ModuleNotFoundError):
        __import__("kfc_core.never")


PACKAGES = ["kfc_core", *(point.module for point in importlib.metadata.entry_points(group="kfc"))]
QUIET_IMPORT = f"""
import sys, warnings
def state():
    return [list(part) for part in (sys.meta_path, sys.path_hooks, sys.path, warnings.filters)]
before = state()
import {", ".join(PACKAGES)}
assert state() == before and "numpy" not in sys.modules
from kfc_core.combining.builtin import MeanCombiner
assert MeanCombiner.__module__ == "kfc_core"
"""


def test_importing_changes_nothing_for_the_rest_of_the_process():
    subprocess.run([sys.executable, "-c", QUIET_IMPORT], check=True)


@pytest.mark.parametrize("name", PACKAGES)
def test_a_package_has_the_cores_version_and_gives_its_name_to_its_classes(name):
    package = importlib.import_module(name)
    assert package.__version__ == kfc_core.__version__ == importlib.metadata.version(name)
    classes = [item for one in package.__all__ if isinstance(item := getattr(package, one), type)]
    assert {cls.__module__ for cls in classes} - {"typing"} == {name}
    assert pickle.loads(pickle.dumps(classes)) == classes


def test_a_function_that_uses_the_package_reaches_a_worker():
    import cloudpickle

    assert pickle.loads(cloudpickle.dumps(lambda: kfc_core.CStep))() is kfc_core.CStep
