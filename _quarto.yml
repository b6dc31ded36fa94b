project:
  output-dir: output/report
  render: [index.qmd]
  resources: [notebooks/*.qmd]  # so that `quarto preview` sees an edit to a chapter
  pre-render: notebooks/assets/plain_quarto.py before
  post-render: notebooks/assets/plain_quarto.py after

bibliography: notebooks/assets/references.bib
link-citations: true
number-sections: true

# No freeze and no cache: both serve stale results after a parameter changes.
execute:
  warning: false
  daemon: false

format:
  html:
    theme: [default, notebooks/assets/paper.scss]
    css: notebooks/assets/maths.css
    toc: true
    toc-location: left
    code-fold: true
    code-overflow: wrap
    html-math-method: mathml  # needs no network
    embed-resources: true  # browsers block Quarto's script modules when a page is opened as a file
    tbl-cap-location: top
    tbl-colwidths: false
    grid:
      body-width: 820px
      margin-width: 60px
      sidebar-width: 280px
    include-after-body: notebooks/assets/paper.html
    include-in-header:
      text: <link rel="icon" href="data:,">
