site_name: rmtfast
site_description: How well a linear head will do, and with which regulariser, without cross-validation
site_dir: build/site
strict: true
# The site then opens from the disk, with no server.
use_directory_urls: false
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # The theme's own would come from the network.
  features: [navigation.tabs, navigation.sections, navigation.footer, content.code.copy]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
extra_css: [style.css]

markdown_extensions:
  - pymdownx.betterem  # Leaves the stars of β* + b* alone.
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          # The sources are parsed and not imported, so the site needs no compiler.
          paths: [python]
          options:
            allow_inspection: false
            docstring_style: numpy
            docstring_section_style: list
            extensions: ["docs/hooks.py:ListEveryMethod", "docs/hooks.py:MendParameters"]
            filters: ["!^_", "!^core$"]
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            show_symbol_type_heading: true

nav:
  - Start:
      - index.md
      - start/tutorial.md
      - start/notation.md
  - Guides:
      - guides/text.md
      - guides/rare-outcomes.md
      - guides/compare.md
      - guides/more-data.md
      - guides/width.md
      - guides/probe.md
      - guides/ship.md
      - guides/time-series.md
      - guides/groups-kernels-outputs.md
      - guides/large-data.md
      - guides/class-statistics.md
      - guides/embed.md
  - Reference:
      - Python:
          - reference/api/analysis.md
          - reference/api/paths.md
          - reference/api/forecasts.md
          - reference/api/estimators.md
          - reference/api/features.md
          - reference/api/theory.md
          - reference/api/losses.md
          - reference/api/concentration.md
          - reference/api/plot.md
          - reference/api/dask.md
          - reference/api/errors.md
      - reference/command.md
      - reference/files.md
      - reference/formats.md
      - reference/cpp.md
  - Methods:
      - Foundations:
          - methods/mathematics.md
          - methods/figures.md
          - methods/limits.md
      - From a sample:
          - methods/analysis.md
          - methods/ridge.md
          - methods/robust.md
          - methods/softmax.md
          - methods/forecast.md
          - methods/width.md
          - methods/features.md
          - methods/estimators.md
          - methods/scale.md
          - methods/iterative.md
          - methods/concentration.md
      - From class statistics:
          - methods/mixtures.md
          - methods/robust-theory.md
          - methods/spectrum.md
      - Measurements:
          - Do the claims hold?: methods/claims.md
          - methods/benchmarks.md
          - methods/platforms.md
  - Contributing:
      - contributing/architecture.md
      - contributing/development.md
      - contributing/dashboard.md
