"""One small paper with the real styles, as a page in a browser, as PDF and for Word."""

import re
import zipfile
from itertools import pairwise

import pytest
from bs4 import BeautifulSoup
from PIL import Image
from pypdfium2 import PdfDocument, raw
from tiny_paper import cell, write_sources

from skinsim.core.errors import InputError
from skinsim.paper.chapters import SOURCES
from skinsim.render.runner import render, render_report

TITLE = "= <b>x</b> **b** `c` $d$ {{< env HOME >}} @fig-a #let // é ]"
AUTHORS = ["1. Ann *B*", "{{< env HOME >}} <i>"]
PARAMETERS = {"chapters": "kept", "title": TITLE, "authors": AUTHORS}
DRAW = """
from IPython.display import display
from matplotlib import rc_context
from matplotlib.figure import Figure

def draw(name):
    (figure := Figure((8, 5))).text(0.5, 0.5, f"Drawn {name}")
    (folder := session.OUTPUT / "figures").mkdir(exist_ok=True)
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(folder / f"{name}.svg")
    figure.savefig(folder / f"{name}.png", dpi=300)
    figure.savefig(session.OUTPUT / "light.png", dpi=100)
    light = (session.OUTPUT / "light.png").read_bytes()
    display({"image/png": light}, metadata={"skinsim": {"figure": name}}, raw=True)
"""


def pipe_table(label, header, rows):
    lines = [header, ["--:"] * len(header), *rows]
    return "\n".join(
        [f"::: {{#tbl-{label}}}", *("|".join(["", *line, ""]) for line in lines), "", f"The {label}.", ":::"]
    )


ABSTRACT = """
Kept: `{python} session.ran("kept")`, dropped: `{python} session.ran("2")`.
See @sec-gone, @fig-gone, [Plate @fig-gone], [@fig-a; @fig-gone], [there](#sec-gone), @fig-screen and @many.
"""
KEPT = f"""
# Kept

{cell(DRAW)}
$$
\\sqrt{{x}} + \\sqrt{{\\frac{{\\frac{{a}}{{b}}}}{{\\frac{{c}}{{d}}}}}}
$$

::: {{#fig-a}}
{cell("draw('a')")}
The first.
:::

::: {{.content-visible when-format="html"}}
::: {{#fig-screen}}
{cell("draw('screen')")}
Click it.
:::
:::

{pipe_table("wide", [f"Unbreakable{n}" for n in range(12)], [["12,345.678"] * 12])}

{pipe_table("long", ["Name", "Hash"], [[f"Row{n}", "0" * 150 if n == 5 else "0"] for n in range(70)])}
"""
GONE = f"# Far away {{#sec-gone}}\n\n::: {{#fig-gone}}\n{cell('1 / 0')}\nGone.\n:::"
REFERENCES = (
    "Kept: True, dropped: False. See Section “Far away” (not shown), Figure gone (not shown), Plate gone (not shown), "
    "Figure 1, Figure gone (not shown), there, Figure {} and Abel"
)


def squeezed(text):
    return "".join(text.split())


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    base = tmp_path_factory.mktemp("formats")
    sources = write_sources(base / "sources", **{"0-abstract": ABSTRACT, "1-kept": KEPT, "2-gone": GONE})
    (sources / "_quarto.yml").write_bytes((SOURCES / "_quarto.yml").read_bytes())
    papers = [render(PARAMETERS, base, sources, to) for to in ("pdf", "docx", "html")]
    assert [path.name for path in papers] == ["paper.pdf", "paper.docx", "index.html"]
    return base / "report"


@pytest.fixture(scope="module")
def phone(browser, report):
    page = browser.new_page(viewport={"width": 390, "height": 844})
    page.goto((report / "index.html").as_uri())
    return page


def test_each_format_leaves_the_others_and_nothing_else(report):
    assert {path.name for path in report.glob("[!.]*")} == {"index.html", "paper.pdf", "paper.docx", "downloads"}
    assert {path.stem for path in (report.parent / "notebooks").iterdir()} == {"0-abstract", "1-kept"}


def test_an_unknown_format_is_refused(tmp_path):
    with pytest.raises(InputError, match="html, pdf, docx"):
        render_report(tmp_path, to="latex")


def test_the_page_has_the_users_text_as_text_and_words_for_what_did_not_run(phone):
    assert phone.title() == phone.inner_text("h1.title") == TITLE
    assert phone.locator(".quarto-title-meta-contents p").all_inner_texts() == AUTHORS
    assert squeezed(REFERENCES.format(2)) in squeezed(phone.inner_text("main"))


def test_an_enlarged_figure_opens_at_its_start_after_another_was_scrolled(phone):
    frame = phone.locator("#enlarged-frame")
    for name in ("a", "screen"):
        phone.click(f"#fig-{name} img")
        frame.wait_for()
        assert frame.evaluate("frame => frame.scrollLeft") == 0
        assert phone.get_attribute("#enlarged-vector a", "href").endswith(f"downloads/figures/{name}.svg")
        assert frame.evaluate("frame => (frame.scrollLeft = 400, frame.scrollLeft)") == 400
        phone.keyboard.press("Escape")


def test_a_root_stretches_with_the_pages_own_font(phone, tmp_path):
    loaded = "document.fonts.ready.then(fonts => [...fonts].filter(f => f.status == 'loaded').map(f => f.family))"
    assert "Paper Math" in str(phone.evaluate(loaded))
    phone.eval_on_selector_all("msqrt > *", "all => all.forEach(inside => (inside.style.visibility = 'hidden'))")
    signs = []
    for root in phone.locator("msqrt").all():
        root.screenshot(path=tmp_path / "root.png")
        _, top, _, bottom = Image.open(tmp_path / "root.png").convert("L").point(lambda grey: grey < 200).getbbox()
        signs.append(bottom - top)
    assert signs[1] > 2 * signs[0]


def test_folded_code_shows_how_it_starts_and_one_switch_opens_it_all(phone):
    assert "draw('a')" in phone.locator("summary").nth(1).inner_text() and not phone.locator("details[open]").count()
    phone.check("#show-code input")
    assert phone.locator("details.code-fold[open]").count() == phone.locator("details.code-fold").count() == 3
    assert phone.evaluate("document.documentElement.scrollWidth") <= 390


def test_the_pdf_has_vector_figures_and_no_code(report):
    pages = list(PdfDocument(report / "paper.pdf"))
    text = squeezed("".join(page.get_textpage().get_text_range() for page in pages))
    for words in (TITLE, *AUTHORS, REFERENCES.format("screen (not shown)"), "Drawn a", "Figure 1: The first."):
        assert squeezed(words) in text
    assert not re.search(r"Click|draw\(|import", text)
    assert not [image for page in pages for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])]


def test_the_pdfs_tables_stay_on_the_page_and_their_columns_apart(report):
    rows, headers = [], []
    for page in PdfDocument(report / "paper.pdf"):
        text = (letters := page.get_textpage()).get_text_range()
        boxes = [letters.get_charbox(number) for number, letter in enumerate(text) if letter.strip()]
        assert all(55 < left <= right < 540 and bottom > 25 for left, bottom, right, _ in boxes)
        rows += re.findall(r"Row(\d+)", text)
        assert ("Row" in text) == ("Hash" in text)  # the header repeats
        for word in re.finditer(r"Unbreakable\d+", text):
            headers.append((letters.get_charbox(word.start())[0], letters.get_charbox(word.end() - 1)[2]))
    assert rows == [str(number) for number in range(70)]
    assert len(headers) == 12 and all(right + 2 < left for (_, right), (left, _) in pairwise(headers))


@pytest.mark.filterwarnings("ignore::bs4.XMLParsedAsHTMLWarning")
def test_word_has_print_figures_real_equations_and_captions_that_stay(report):
    with zipfile.ZipFile(report / "paper.docx") as archive:
        document, styles = (
            BeautifulSoup(archive.read(f"word/{part}.xml"), "html.parser") for part in ("document", "styles")
        )
        (picture,) = (archive.read(name) for name in archive.namelist() if name.startswith("word/media/"))
    assert picture == (report.parent / "figures" / "a.png").read_bytes()
    text = squeezed(document.get_text())
    for words in (
        TITLE,
        *AUTHORS,
        REFERENCES.format("screen (not shown)"),
        "Figure 1: The first.",
        "Table 2: The long.",
    ):
        assert squeezed(words) in text
    assert not re.search(r"Click|draw\(|import", text) and len(document.find_all("m:rad")) == 2
    assert [len(table.find_all("w:tr")) for table in document.find_all("w:tbl")] == [2, 71]
    leading = [document.find("w:drawing").find_parent("w:p")]
    leading += [table.find_previous("w:p") for table in document.find_all("w:tbl")]
    for paragraph in leading:
        assert styles.find("w:style", {"w:styleid": paragraph.find("w:pstyle")["w:val"]}).find("w:keepnext")
