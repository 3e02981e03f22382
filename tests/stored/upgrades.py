"""The changelog's upgrade steps, applied to the examples of the releases that need them.

Each is (the page or script, its text then, the text now, words of the step in CHANGELOG.md). It
applies to every release whose page holds that text.
"""

UPGRADES = []
