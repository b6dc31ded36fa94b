# For each value of `skinsim report --to`, what takes the place of `format` in _quarto.yml.
pdf:
  typst:
    output-file: paper.pdf
    echo: false
    papersize: a4
    margin: {x: 2.2cm, y: 2.4cm}
    fontsize: 10.5pt
    page-numbering: "1"
    section-numbering: "1.1.1"
    citeproc: true  # the same references as on the page, and in the same place
    tbl-colwidths: false
    include-before-body: styles/print.typ
docx:
  docx:
    output-file: paper.docx
    echo: false
    tbl-colwidths: false
    reference-doc: styles/reference.docx  # its styles can be changed in Word
    filters: [{at: post-quarto, path: styles/word.lua}]
