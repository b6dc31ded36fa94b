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
  - numpy>=2.1
  - scipy>=1.15
  - scikit-learn>=1.6
  - umap-learn>=0.5.9
  - formulaic>=1.1
  - arviz-base>=1.0
  - arviz-stats>=1.0
  - colour-science>=0.4.6
  - threadpoolctl>=3.5
  - joblib>=1.4
  # Tables
  - pandas>=3
  - pyarrow>=19.0.1
  - python-calamine>=0.6
  - xlsxwriter>=3.2
  - beautifulsoup4>=4.13.1
  # Report and command line
  - ipykernel>=6.29
  - ipython>=8.26
  - jupyter_client>=8.6
  - nbformat>=5.10
  - papermill>=2.6
  - markdown-it-py>=3
  - pybtex>=0.25
  - matplotlib-base>=3.10
  - seaborn-base>=0.13.2
  - pillow>=10.4
  - pydantic>=2.10
  - pyyaml>=6.0.2
  - filelock>=3.16
  - lazy-loader>=0.4
  - platformdirs>=4.2
  - tqdm>=4.66
  - jupyter
  # Tests
  - pytest
  - pytest-xdist
  - hypothesis
  - ruff
  - mypy
  - openpyxl
  - psutil
  - types-pyyaml
  - pip:
      - iadpython  # an independent solver of light transport
      - pypdfium2
      - playwright  # drives a Chromium that is already installed
