name: skinsim
channels:
  - conda-forge
dependencies:
  - python>=3.12,<3.14
  - quarto>=1.9
  - pip
  - hatchling
  - editables
  # Models
  - numpy>=2
  - scipy>=1.14
  - scikit-learn>=1.6
  - umap-learn>=0.5.7
  - arviz-stats>=1.0
  - colour-science>=0.4.6
  - threadpoolctl
  # Tables
  - pandas>=3
  - pyarrow>=18
  - openpyxl
  - python-calamine
  - xlsxwriter
  - charset-normalizer
  # Report and command line
  - jupyter
  - ipykernel
  - nbclient
  - nbformat
  - papermill>=2.6
  - matplotlib-base>=3.9
  - seaborn-base>=0.13
  - pydantic>=2.7
  - pyyaml
  - pillow
  - filelock
  - platformdirs
  - tqdm
  # Tests
  - pytest
  - hypothesis
  - ruff
  - mypy
  - psutil
  - types-pyyaml
  - pip:
      - playwright  # drives a Chromium that is already installed
