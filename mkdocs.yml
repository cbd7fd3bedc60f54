# `make docs` links the README, docs/ and the files that they name into build/manual, so links work here as in the checkout.
site_name: grille
docs_dir: build/manual
site_dir: build/site
use_directory_urls: false
strict: true
validation: { omitted_files: warn, absolute_links: warn, unrecognized_links: warn, anchors: warn }
hooks: [scripts/docs_hooks.py]

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, toc.integrate, search.highlight]
  palette: { primary: blue grey }

extra_css: [docs/site.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 4 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            allow_inspection: false
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_attribute_values: false
            show_bases: false
            show_if_no_docstring: true
            show_labels: false
            show_overloads: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            docstring_section_style: list
            filters: ["!^_"]

nav:
  - Overview: README.md
  - docs/install.md
  - docs/tutorial.md
  - Guides:
      - docs/guides/sdpa.md
      - docs/guides/shared-prompts.md
      - docs/guides/leaks.md
      - docs/guides/search.md
      - docs/guides/chats.md
      - docs/guides/testing-an-idea.md
  - Masks: [docs/masks.md, docs/checking.md]
  - PyTorch: [docs/python.md, docs/transformers.md, docs/sharing.md, docs/gpu.md]
  - Audits: [docs/auditing.md, docs/auditing-training.md, docs/zoo.md]
  - Running models: [docs/commands.md, docs/encoders.md, docs/chat.md, docs/evaluation.md, docs/precision.md]
  - Training: [docs/training.md, docs/bidirectional.md, docs/studies.md, docs/results.md]
  - Input: [docs/models.md, docs/data.md, docs/files.md, docs/tokenizers.md]
  - Reference: [docs/reference/python.md, docs/reference/flags.md, docs/reference/recipe.md, docs/cpp.md, docs/glossary.md]
  - The project: [docs/performance.md, docs/architecture.md, docs/development.md]
