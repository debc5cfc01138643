site_name: fedbench
site_description: A benchmark suite for federated graph learning with noisy labels
site_dir: build/site
strict: true
theme:
  name: readthedocs
  highlightjs: false
markdown_extensions: [pymdownx.superfences]
hooks: [scripts/reference.py]
validation:
  anchors: warn
  omitted_files: warn
  unrecognized_links: warn
extra:
  # Members that only the engine uses.
  private: &private
    - "!^_"
    - "!^(check_class|description|digest|download_name|given|is_at|largest_component|parameter_may_hide)$"
    - "!^(add_to|bare_parameter|factor|made|nested|newer|pattern|plugin_kind|scaled|summary|to_bytes)$"
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            filters: *private
            heading_level: 2
            members_order: source
            show_if_no_docstring: true
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
# scripts/reference.py adds the home page and the reference.
nav:
  - Home: index.md
  - Getting started:
      - paper.md
      - tutorial.md
      - glossary.md
  - Experiments:
      - running.md
      - reading.md
      - ranking.md
      - boards.md
      - tuning.md
      - reports.md
      - results.md
      - reuse.md
      - clusters-and-ci.md
  - The set-up:
      - protocol.md
      - data.md
      - clients.md
      - noise.md
      - training.md
      - tasks.md
      - threats.md
  - Methods:
      - methods.md
      - weaknesses.md
      - ripple.md
      - reproduction.md
      - published/README.md
  - Your own data:
      - own-graph.md
      - real-sites.md
  - Extending:
      - writing-a-method.md
      - hooks.md
      - debugging.md
      - fast-methods.md
      - other-plug-ins.md
      - architecture.md
  - About:
      - performance.md
      - limits.md
