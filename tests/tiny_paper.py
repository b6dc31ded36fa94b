"""Sources with the real set-up and a few small chapters, for tests of the notebooks and the runner."""

import shutil

import yaml

from skinsim.paper.chapters import SOURCES

# The real project, with a page that is quicker to render.
PROJECT = yaml.safe_load((SOURCES / "_quarto.yml").read_bytes()) | {"format": {"html": {"minimal": True}}}
BIBLIOGRAPHY = r"""
@article{many, author = {Abel, A. and Bose, B. and Chen, C.}, title = {On {Skin}}, year = {2001}, doi = {10.1/x}}
@article{two, author = {M{\"u}ller, M. and van Dam, D.}, title = {On light}, journal = {Optics}, year = {2002}}
"""


def write_sources(folder, **chapters):
    shutil.copytree(SOURCES / "notebooks" / "assets", folder / "notebooks" / "assets")
    shutil.copy(SOURCES / "notebooks" / "_setup.qmd", folder / "notebooks")
    (folder / "notebooks" / "assets" / "references.bib").write_text(BIBLIOGRAPHY)
    (folder / "_quarto.yml").write_text(yaml.safe_dump(PROJECT))
    for name, text in chapters.items():
        (folder / "notebooks" / f"{name}.qmd").write_bytes(text.encode())
    includes = "".join(f"\n{{{{< include notebooks/{name}.qmd >}}}}\n" for name in ["_setup", *chapters])
    (folder / "index.qmd").write_text(f"---\ntitle: Tiny\njupyter: python3\n---\n{includes}")
    return folder


def cell(*lines):
    return "\n".join(["```{python}", *lines, "```", ""])


def contents(folder):
    """Every file under a folder but the checkpoints and the lock."""
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".skinsim-lock")
    return {str(path.relative_to(folder)): path.read_bytes() for path in files if "checkpoints" not in path.parts}
