"""Plain Quarto runs this before and after a render, so that it treats output/ as `skinsim report` does."""

import os
import shutil
import sys
from pathlib import Path

from filelock import FileLock

from skinsim.core.errors import InputError
from skinsim.render import PAPERS, publishing, qmd

OUTPUT, STAGING = Path("output"), Path("output/.skinsim-plain")
# Quarto puts these beside the page, since _quarto.yml has them watched.
COPIES = [f"report/{source.as_posix()}" for source in Path().glob("notebooks/*.qmd")]


def before() -> None:
    """Refuse to overwrite a file of the user's."""
    expected = publishing.written_by(qmd.read(Path("index.qmd"), Path()))
    publishing.refuse_to_overwrite(OUTPUT, {PAPERS["html"], *COPIES, *expected})
    shutil.rmtree(STAGING, ignore_errors=True)  # of a render that failed
    # `quarto preview` would serve the results kept there for as long as index.qmd itself is unchanged.
    shutil.rmtree(".quarto/_freeze", ignore_errors=True)


def after() -> None:
    """The figures and results join the page, in place of the last report's."""
    rendered = [Path(name) for name in os.environ["QUARTO_PROJECT_OUTPUT_FILES"].splitlines()]
    pages = [page.relative_to(OUTPUT).as_posix() for page in rendered if page.is_relative_to(OUTPUT)]
    written = [name for name in (*pages, *COPIES) if (OUTPUT / name).is_file()]
    STAGING.mkdir(parents=True, exist_ok=True)
    with FileLock(OUTPUT / publishing.LOCK):
        publishing.claim(OUTPUT, written)
        if rendered:  # `quarto preview` can start without rendering
            for name in written:
                (STAGING / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(OUTPUT / name, STAGING / name)
            publishing.publish(STAGING, OUTPUT)
    shutil.rmtree(STAGING)


try:
    {"before": before, "after": after}[sys.argv[1]]()
except InputError as error:
    sys.exit(f"skinsim: {error}")
