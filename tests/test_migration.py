"""A plugin changes its stored layout from one version to the next, in real processes."""

import shutil
import subprocess
import sys

import pytest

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
from kfc_core import add_aliases

KFC_FORMAT = 2
add_aliases({"kfc_shift.old.shifted:Shifted": "kfc_shift.rule:Shift", "kfc_shift.rule:Bias": None})
""",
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
assert b"Bias" not in again and b"old" not in again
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
    assert formats == "2 {'kfc_shift': 2}"
    assert refusal.endswith("reads formats up to 2. Upgrade kfc-shift to open it.")


def test_a_module_that_never_existed_is_still_missing():
    with pytest.raises(ModuleNotFoundError):
        __import__("kfc_core.never")
