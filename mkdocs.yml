site_name: gradtyped
site_description: Gradually typed model definitions for PyTorch

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - index.md
  - Start:
      - tutorial.md
      - adopting.md
  - Checking:
      - annotations.md
      - errors.md
      - checker.md
      - operators.md
      - runtime.md
      - tools.md
      - editors.md
      - extending.md
  - Models:
      - models.md
      - layers.md
      - checkpoints.md
      - pretrained.md
      - sparse.md
      - autograd.md
      - exported.md
      - distributed.md
  - The project:
      - benchmarks.md
      - real-code.md
      - architecture.md
