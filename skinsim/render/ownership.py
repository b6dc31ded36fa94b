"""Which files in an output folder are skinsim's to replace. Any other is the user's."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath

from skinsim.core.atomic import replacing
from skinsim.core.errors import InputError
from skinsim.paper.places import QUARTO_MARK, RECORD

FOLDERS = ("notebooks", "figures", "report", "results")
STAGING, LOCK = ".skinsim-staging-", ".skinsim-lock"
PAGE, SUMMARY = "report/index.html", "results/summary.json"
TABLES = ("results/spectra.csv", "results/comparison.csv", SUMMARY)
_NAMES_ONLY = ".manifest"  # version 0.1's record


def refuse_inputs_inside(output: Path, inputs: Iterable[Path]) -> None:
    for path in inputs:
        if any(path.resolve().is_relative_to((output / folder).resolve()) for folder in FOLDERS):
            raise InputError(f"{path}: the report is written there. Move the file, or choose another --output.")


def refuse_to_overwrite(output: Path, names: Iterable[str]) -> None:
    """Refuse to write these files, given as paths under `output`, if that would fail or cost the user one."""
    names = sorted(names)
    for folder in sorted({(output / name).parent for name in names}):
        nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise InputError(f"{nearest}: cannot write there, as it is not a writable folder. Choose another --output.")
    own, by_quarto = recorded_files(output), _holds_a_plain_render(output)
    taken = [
        str(output / name)
        for name in names
        if os.path.lexists(output / name) and name not in own and not (by_quarto and _looks_rendered(output, name))
    ]
    if taken:
        more = f" and {len(taken) - 3} more" if len(taken) > 3 else ""
        raise InputError(
            f"The report would overwrite {', '.join(taken[:3])}{more}, which skinsim did not write or which changed "
            "since. Move or delete what is there, or choose another --output."
        )


def recorded_files(output: Path) -> dict[str, str]:
    """The checksum of each file that the last report wrote and that nobody has changed since."""
    record: dict[str, list[str]] = {}
    with suppress(OSError, ValueError, TypeError):
        record = dict(json.loads((output / RECORD).read_bytes()))
    listed = _listed_names(output)
    present = [name for name in {*record, *listed} if _is_inside(name) and (output / name).is_file()]
    checksums = {name: checksum(output / name) for name in present}
    return {name: found for name, found in checksums.items() if name in listed or found in record[name]}


def write_record(output: Path, *versions: Mapping[str, str]) -> None:
    """Claim each file for as long as it has one of the checksums given for it."""
    names = sorted({name for version in versions for name in version})
    record = {name: [version[name] for version in versions if name in version] for name in names}
    with replacing(output / RECORD) as temporary:
        temporary.write_text(json.dumps(record, indent=1), encoding="utf-8")


def forget_earlier_runs(output: Path) -> None:
    (output / QUARTO_MARK).unlink(missing_ok=True)
    if _listed_names(output):
        (output / _NAMES_ONLY).unlink()
        (output / ".lock").unlink(missing_ok=True)


def checksum(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _is_inside(name: str) -> bool:
    parts = PurePosixPath(name.replace("\\", "/")).parts
    return len(parts) > 1 and parts[0] in FOLDERS and ".." not in parts


def _listed_names(output: Path) -> list[str]:
    with suppress(OSError, ValueError):
        names = (output / _NAMES_ONLY).read_text(encoding="utf-8").splitlines()
        if SUMMARY in names:
            return names
    return []


def _holds_a_plain_render(output: Path) -> bool:
    """Plain `quarto render` keeps no record. It leaves a mark, but version 0.1 left only its summary."""
    return (output / QUARTO_MARK).exists() or (not (output / RECORD).exists() and _has_our_summary(output))


def _has_our_summary(output: Path) -> bool:
    with suppress(OSError, ValueError, KeyError, TypeError):
        return "skinsim" in json.loads((output / SUMMARY).read_bytes())["versions"]
    return False


def _looks_rendered(output: Path, name: str) -> bool:
    from PIL import Image  # slow to import

    with suppress(OSError):
        if name == PAGE:
            return b'<meta name="generator" content="quarto' in (output / name).read_bytes()
        if name.startswith("figures/"):
            with Image.open(output / name) as image:  # other plotting programs sign their files
                return round(image.info.get("dpi", [0])[0]) == 300 and "Software" not in image.info
    return name in TABLES and (output / name).is_file() and _has_our_summary(output)
