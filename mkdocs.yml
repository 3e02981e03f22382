# Build with python docs/build.py, which writes the pages to docs_dir.
site_name: KFC
site_description: A Python framework for combining predictions, built on plugins.
docs_dir: build/docs
extra_css: [style.css]
theme:
  font: false
  features: [content.code.copy, navigation.indexes, navigation.prune, navigation.sections]
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.snippets:
      check_paths: true
plugins:
  - search
  - literate-nav
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            heading_level: 1
            extensions: [docs/sitegen/docstrings.py]
            docstring_section_style: list
            separate_signature: true
            line_length: 80
            merge_init_into_class: true
            preload_modules: [kfc_core]  # for the methods that plugins inherit
            show_bases: false
            show_root_heading: true
            show_source: false
nav:
  - Getting started: index.md
  - Glossary: glossary.md
  - Coming from another library: migrating.md
  - Model a table:
      - How KFC works: how-it-works.md
      - Tables as they are: tables.md
      - Explanations and plots: explaining.md
      - Prediction intervals: intervals.md
      - Approving a credit model: credit.md
      - Pricing claims: claims.md
  - Combine models:
      - Your own models: ensembles.md
      - Blending saved predictions: blending.md
      - Choosing a combiner: choosing.md
      - Comparing combiners: comparing.md
      - Kernel rules: cobra.md
      - Subspace kNN: subspace.md
  - Combine votes, forecasts or shares:
      - Votes and ties: votes.md
      - Raters and model judges: crowds.md
      - Forecasts over time: forecasts.md
      - Class shares (quantification): quantification.md
  - Go to production:
      - Saving models: saving.md
      - Exporting to ONNX: export.md
      - Scaling out: scaling.md
      - Limits: limits.md
  - Extend KFC:
      - Writing a plugin: writing-a-plugin.md
      - Proving a combiner: bench.md
      - Hooks: hooks.md
      - Architecture and contributing: contributing.md
  - Reference: reference/
  - Benchmarks:
      - Method: benchmarks/index.md
      - KFC: benchmarks/kfc.md
      - Explanations: benchmarks/explaining.md
      - Every combiner: benchmarks/combiners.md
      - Ensembles: benchmarks/ensembles.md
      - Crowds and selection: benchmarks/votes.md
      - Forecasts: benchmarks/forecasts.md
      - Kernel rules: benchmarks/cobra.md
      - Subspace kNN: benchmarks/subspace.md
      - Quantification: benchmarks/quantification.md
      - Features, at three sizes: benchmarks/features.md
      - Start-up: benchmarks/startup.md
  - Credits: credits.md
