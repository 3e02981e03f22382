"""Open what store.py stored, with today's code: python reopen.py FOLDER [PART_OF_A_NAME ...]

With --no-refit it leaves out the new fits, which take most of the time. With --parallel it uses
every core.
"""

import pickle
import re
import sys
import traceback
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import joblib
import numpy as np
from answers import answers, contents
from sklearn.base import clone

# Release 0.1.0 keeps some coefficients in float32, so a conversion may round at that precision.
TOLERANCE = 1e-6
EXPLAINED = ("explained", "totals")


def importance_error(model):
    """Return how far two estimates may differ. An outlier rules both if lines go on without end."""
    bounded = getattr(model, "pooling", True) and isinstance(getattr(model, "local_model", ""), str)
    return 0.05 if bounded else 0.35


def assert_same(model, new, expected):
    found = answers(model, *new, "explained" in expected) if new else contents(model)
    for name, then in expected.items():
        assert name in found, f"the model has lost its {name}"
        assert found[name].shape == then.shape, f"{name}: shape {found[name].shape}"
        if name == "feature_importances_":  # estimated anew, from random walks
            assert np.abs(found[name] - then).max() < importance_error(model), name
        elif then.dtype.kind == "f":
            scale = max(1, np.median(np.abs(then)))
            np.testing.assert_allclose(found[name], then, TOLERANCE, TOLERANCE * scale, True, name)
        else:
            np.testing.assert_array_equal(found[name], then, name)


def reopen(case, refit):
    fit, new, expected = pickle.loads(case.read_bytes())
    model = pickle.loads(case.with_suffix(".pickle").read_bytes())
    assert_same(model, new, expected)
    # Explaining is slow, and reads nothing that one way of opening could lose and another keep.
    expected = {name: then for name, then in expected.items() if name not in EXPLAINED}
    assert_same(joblib.load(case.with_suffix(".joblib")), new, expected)
    assert_same(pickle.loads(pickle.dumps(model)), new, expected)
    if fit is None:  # a result
        assert repr(model)
        return
    assert repr(clone(model)).startswith(type(model).__name__)
    if "-long-" not in case.stem and hasattr(model, "summary") and hasattr(model, "cstep_"):
        assert len(model.summary()) == len(model.member_names_)

    # New fits take most of the time, and these cases would only repeat the others' parameters.
    if not refit or re.search("-binary$|-with-|^kfc-.*-multiclass$", case.stem):
        return
    assert model._repr_html_()
    # A new fit is today's, whether it starts from the fitted model or from the unfitted one.
    args, kwargs = fit
    unfitted = pickle.loads(case.with_suffix(".unfitted").read_bytes())
    refitted = answers(model.fit(*args, **kwargs), *new, explain=False)
    assert_same(clone(unfitted).fit(*args, **kwargs), new, refitted)


def fault(case, refit):
    """Return what went wrong with one stored model, or None."""
    with warnings.catch_warnings(action="ignore"):
        try:
            return reopen(case, refit)
        except Exception:
            return traceback.format_exc(-4)


def main(folder, *arguments):
    parts = [part for part in arguments if part not in ("--no-refit", "--parallel")] or [""]
    cases = [
        case for case in sorted(Path(folder).glob("*.case")) if any(p in case.stem for p in parts)
    ]
    check = partial(fault, refit="--no-refit" not in arguments)
    with ProcessPoolExecutor(None if "--parallel" in arguments else 1) as pool:
        failed = []
        for case, found in zip(cases, pool.map(check, cases), strict=True):
            if found:
                failed.append(case.stem)
                print(f"FAILED {case.stem}\n{found}", flush=True)
    print(f"{len(cases) - len(failed)} of {len(cases)} stored models open whole.", *failed)
    return bool(failed) or not cases


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
