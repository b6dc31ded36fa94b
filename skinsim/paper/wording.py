"""Phrases that the chapters on the two notes share."""

from skinsim.core.spectra import is_physical
from skinsim.paper.formatting import num
from skinsim.paper.study import Study


def plain(value: float) -> str:
    """A setting as it would be typed.

    >>> plain(8.0), plain(0.25)
    ('8', '0.25')
    """
    return f"{value:g}"


def plain_pct(share: float) -> str:
    """A setting that is a share, as a percentage with the digits that it has.

    >>> plain_pct(0.95), plain_pct(0.9995)
    ('95%', '99.95%')
    """
    return f"{100 * share:g}%"


def candidates_in_words(study: Study) -> str:
    """Sentences on what the candidates are, how they were read and how many are unusable."""
    count, offset = len(study.candidate_spectra), study.settings.offset
    noun = "spectrum" if count == 1 else "spectra"
    added = f", with a flat {plain(offset)} points added" if offset else ""
    sentences = [f"{num(count)} {noun} from {study.name}{added}."]
    if description := study.candidates.attrs.get("description"):
        sentences.append(f"The input was read as: {description}.")
    if unusable := (~is_physical(study.candidate_spectra)).sum():
        sentences.append(f"No filter accepts a spectrum that lacks a value or reaches 0 or 100%; {num(unusable)} do.")
    return " ".join(sentences)
