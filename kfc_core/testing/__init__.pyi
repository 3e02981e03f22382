from .faults import require as require
from .fixtures import add_plugin as add_plugin
from .fixtures import conformance as conformance
from .fixtures import core_only as core_only
from .suite import Check as Check
from .suite import checks_for as checks_for
