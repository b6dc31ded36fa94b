import os
from pathlib import Path

import pytest
from browsing import launched
from hypothesis import settings

from skinsim.core.shape import is_clean
from skinsim.data.bioskin import load_bioskin
from skinsim.data.issa import FACE_SITES, load_issa

settings.register_profile("seeded", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def issa():
    return load_issa()


@pytest.fixture(scope="session")
def faces(issa):
    """The 7,923 cleaned face records."""
    records = issa[issa["site"].isin(FACE_SITES)]
    return records[is_clean(records, 5)].reset_index(drop=True)


@pytest.fixture(scope="session")
def bioskin():
    return load_bioskin()


@pytest.fixture(scope="session")
def originals():
    """The folder with the ISSA workbook and the large BioSkin files, which are not shipped."""
    folder = os.environ.get("SKINSIM_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("SKINSIM_DATA does not name the folder with the original data files")
    return Path(folder)


@pytest.fixture(scope="module")
def browser():
    with launched() as browser:
        yield browser


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("SKINSIM_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))
