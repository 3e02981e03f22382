"""Opening models that an earlier release stored. No other folder knows an earlier format.

`formats` numbers the formats and runs the conversions. `aliases` lists the names that earlier
pickles use and today's code lacks, and `importer` keeps them importable. Every other module here
holds conversions, and is imported only when an earlier pickle is opened.
"""
