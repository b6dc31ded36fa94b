"""Move a finished run from its staging folder into the output folder."""

import shutil
import zipfile
from pathlib import Path

from skinsim.core.atomic import replacing

FOLDERS = ("notebooks", "figures", "report", "results")


def add_downloads(staging: Path) -> None:
    """Put the notebooks and tables beside the page, so that the report's folder can be shared whole."""
    downloads = staging / "report" / "downloads"
    shutil.copytree(staging / "notebooks", downloads)
    with zipfile.ZipFile(downloads / "spectra.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(staging / "results" / "spectra.csv", "spectra.csv")
    for name in ("summary.json", "comparison.csv"):
        shutil.copyfile(staging / "results" / name, downloads / name)


def publish(staging: Path, output: Path) -> None:
    """Replace the last run's files one by one, and leave alone any that the user keeps among them.

    summary.json goes first and comes back last, so it never vouches for a mixture of two runs.
    """
    files = [
        path.relative_to(staging) for folder in FOLDERS for path in (staging / folder).rglob("*") if path.is_file()
    ]
    manifest = output / ".manifest"
    previous = map(Path, manifest.read_text(encoding="utf-8").splitlines()) if manifest.exists() else ()
    (output / "results" / "summary.json").unlink(missing_ok=True)
    for file in set(previous) - set(files):
        if file.parts and file.parts[0] in FOLDERS and ".." not in file.parts:
            (output / file).unlink(missing_ok=True)
    with replacing(manifest) as temporary:
        temporary.write_text("\n".join(file.as_posix() for file in files), encoding="utf-8")
    for file in sorted(files, key=lambda file: (file.name == "summary.json", file.name == "index.html")):
        (output / file).parent.mkdir(parents=True, exist_ok=True)
        (staging / file).replace(output / file)
