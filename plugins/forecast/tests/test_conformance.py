from kfc_core.testing import conformance

test_conformance = conformance("kfc-forecast")
