"""``python -m kfc_core`` is the command ``kfc``."""

from kfc_core.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
