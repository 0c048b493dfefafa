site_name: cbr-fast
site_description: Temporal action detection by Cascaded Boundary Regression
use_directory_urls: false

theme:
  name: material
  font: false # the reader's own fonts, so that the pages ask no other server for anything
  features: [navigation.sections, navigation.footer, content.code.copy]

nav:
  - Home: index.md
  - install.md
  - how-it-works.md
  - Tutorials:
      - tutorials/falls.md
      - tutorials/training-loop.md
      - tutorials/another-detector.md
  - Guides:
      - own-data.md
      - recipes.md
      - correcting.md
      - video.md
      - evaluation.md
      - report.md
      - module.md
      - drop-in.md
  - Reference:
      - settings.md
      - labels.md
      - formats.md
      - results.md
      - ops.md
  - Python API:
      - api/detector.md
      - api/workflows.md
      - api/training.md
      - api/data.md
      - api/video.md
      - api/metrics.md
      - api/ops.md
      - api/compat.md
  - Background:
      - accuracy.md
      - performance.md
      - architecture.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            allow_inspection: false # the source is only read, so the site builds without torch or a compiler
            docstring_options:
              warn_missing_types: false
            docstring_section_style: list
            filters: ["!^_"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false

watch: [cbr_fast]
