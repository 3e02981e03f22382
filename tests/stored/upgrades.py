"""The changelog's upgrade steps, applied to the examples of release 0.1.0 that need them.

Each is (the page or script, its text then, the text now, words of the step in CHANGELOG.md).
"""

UPGRADES = []
