"""Each check fails on an installed plugin that has its fault, and passes on sound ones."""

from pathlib import Path

import pytest

from kfc_core import CombinerFactory, CombinerSpec, MeanCombiner, PluginError
from kfc_core.testing import checks_for

FAULTS = [
    ("kfc-absent", "entry_point", "No plugin 'kfc-absent'"),
    ("kfc-crashing", "declaration_loads", "ZeroDivisionError"),
    ("kfc-silent", "declaration_loads", "declares nothing"),
    ("kfc-silent", "light_declaration", "imports numpy"),
    ("NoTarget", "target", "does not import"),
    ("NoBase", "target", "is no BaseCombiner"),
    ("MisspeltCategory", "category", "Did you mean 'regression'"),
    ("BothWithoutTask", "category", "without task="),
    ("Undeclared", "parameters", r"takes \['q'\]"),
    ("Overdeclared", "parameters", r"has \['q'\]"),
    ("DerivesInInit", "clone_and_set_params", "_bounds"),
    ("LambdaDefault", "pickle_unfitted", "lambda"),
    ("WrongCategory", "works_alone", "Unknown label"),
    ("TwoValues", "works_alone", r"shape \(2,\)"),
    ("FitReturnsNothing", "own_fit", "does not return self"),
    ("FitForUnderscoreFit", "own_fit", "no attribute 'classes_'"),
    ("AveragesEachClass", "class_without_rows", "ZeroDivisionError"),
    ("NearestClassMean", "class_without_rows", "Mean of empty slice"),
    ("WeightsWrongAxis", "sample_weights", "broadcast"),
    ("WeightsIgnored", "sample_weights", "do not follow"),
    ("Constant", "works_alone", "do not follow"),
    ("NeedsFitUnsaid", "works_unfitted", "NotFittedError"),
    ("FourMembers", "works_in_estimator", "mismatch"),
    ("NeedsTwo", "one_member", "IndexError"),
    ("DividesBySpread", "ties", "NaN"),
    ("NoneOnTies", "ties", "no label"),
    ("KeepsLambda", "pickle_fitted", "lambda"),
    ("StateInModule", "worker_process", "in a worker process"),
    ("Unseeded", "repeatable", "after an equal fit"),
    ("CentresOnBatch", "batch_independent", "another batch"),
    ("SortsInPlace", "input_unchanged", "P at predict"),
    ("FitsItsParameter", "input_unchanged", "the parameter model"),
    ("LabelsAsNumbers", "labels_are_names", "Unknown label"),
    ("ProbaDisagrees", "probabilities_agree", "argmax"),
    ("ProbaUnscaled", "probabilities_agree", "do not sum to 1"),
    ("MisspeltReads", "category", "Did you mean 'probabilities'"),
    ("IgnoresAbsent", "absent_members", "NaN"),
    ("Restarts", "partial_fit", "undoes the one before"),
    ("Crosses", "quantiles_in_order", "cross"),
    ("TrustsLastRows", "order_means_nothing", "rows reordered"),
    ("WeightsAsMask", "spelling_means_nothing", "repeated rows"),
    ("ChoosesByNearestRow", "copies_are_no_evidence", "ten copies"),
    ("ReadsLateDecimals", "no_cliff", "float32"),
    ("WorstFirst", "ranks", "best first"),
    ("ChoosesOutsider", "chooses_among_tied", "It chose 0"),
    ("Crashes", "chooses_among_tied", "properties are wrong"),
    ("WrongGradient", "bregman", "derivative"),
    ("Concave", "bregman", "convex"),
]
SILENT = "import numpy\nfrom kfc_core import hookimpl\n@hookimpl\ndef kfc_combiners(): pass"


@pytest.fixture(scope="module")
def site(install):
    source = (Path(__file__).parent / "specimens" / "faulty.py").read_text()
    return install(
        {
            "kfc-faulty": {"faulty": source},
            "kfc-crashing": {"crashing": "1 / 0"},
            "kfc-silent": {"silent": SILENT},
        }
    )


@pytest.fixture
def checks(site, on_path):
    on_path(site)
    names = ("kfc-faulty", "kfc-absent", "kfc-crashing", "kfc-silent")
    return [check for name in names for check in checks_for(name)]


@pytest.mark.parametrize(("subject", "name", "message"), FAULTS)
def test_a_check_fails_on_its_fault_and_gives_a_remedy(checks, subject, name, message):
    check = next(c for c in checks if c.name == name and f"{c.subject}-".startswith(f"{subject}-"))
    with pytest.raises(AssertionError, match=rf"(?s){message}.*\nFix: \w"):
        check()


def test_every_check_has_a_fault_above(checks):
    assert {check.name for check in checks} == {name for _, name, _ in FAULTS}


def test_unusual_but_sound_plugins_pass(checks):
    sound = [check for check in checks if check.subject.startswith("Sound")]
    assert len({check.subject for check in sound}) == 7
    for check in sound:
        check()


def test_a_category_of_its_own_gets_no_data(checks):
    names = {check.name for check in checks if check.subject == "SoundRanking-ranking"}
    assert {"parameters", "ranks"} <= names
    assert "works_alone" not in names


@pytest.mark.parametrize("name", ["first", "second"])
def test_the_fixtures_hide_plugins_and_leave_nothing_behind(add_plugin, core_only, name):
    assert CombinerFactory.available() == ["mean", "soft_vote"]
    add_plugin(CombinerSpec(name=name, target=MeanCombiner, categories="regression", api=1))
    assert set(CombinerFactory.available()) == {name, "mean", "soft_vote"}
    assert CombinerFactory.spec(name).distribution == "throwaway"


def test_add_plugin_alone_keeps_the_installed_ones_and_refuses_a_broken_one(add_plugin):
    before = CombinerFactory.available()
    with pytest.raises(PluginError, match="api 9"):
        add_plugin(CombinerSpec(name="x", target=MeanCombiner, categories="regression", api=9))
    add_plugin(CombinerSpec(name="zz", target=MeanCombiner, categories="regression", api=1))
    assert CombinerFactory.available() == [*before, "zz"]
