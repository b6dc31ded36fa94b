// The PDF's layout.

#set block(spacing: 1.1em)
#show heading: set block(above: 1.5em, below: 0.9em)
#show link: set text(fill: rgb("#005a8f"))
#show raw.where(block: true): set text(size: 8pt)

#show figure: set block(spacing: 1.6em)
#show figure.caption: it => block(width: 100%, spacing: 0.8em, sticky: it.position == top, breakable: false, {
  set align(left)
  set text(size: 9pt)
  it
})

// Only a table too long to move to the next page whole may break. Its header repeats.
#show figure.where(kind: "quarto-float-tbl"): set block(breakable: true)
#show figure.where(kind: "quarto-float-tbl"): it => block(width: 100%, spacing: 1.6em, layout(page => {
  block(width: 100%, breakable: measure(it, width: page.width).height > 0.45 * page.height, it)
}))

#let at-most(room, body) = {
  let width = measure(body).width
  if width > room { scale(room / width * 100%, reflow: true, box(width: width, body)) } else { body }
}

#show image: it => layout(page => at-most(0.88 * page.width, it))

#show math.equation.where(block: true): it => block(width: 100%, spacing: 1.2em, layout(page => {
  let width = measure(it).width + 5em.to-absolute()  // with room for its number
  if width > page.width { at-most(page.width, block(width: width, it)) } else { it }
}))

// Typst lets the words of crowded columns run over each other. So give each column room for its longest word, and
// share out the rest, as a browser does. If even that is too wide, the type shrinks.
#let pieces(body) = {
  if body == [ ] { (none,) }
  else if body.has("text") { body.text.split(" ").intersperse(none) }
  else if body.has("children") { body.children.map(pieces).flatten() }
  else if body.has("body") and body.func() != math.equation { pieces(body.body) }
  else { (body,) }
}

#let long-word = regex("\\S{28,}")  // such as a hash or a path, which may break anywhere
#let unbreakable-part(word) = if type(word) == str { word.replace(long-word, "0" * 16) } else { word }

#let fitted(it, room) = {
  let count = it.columns.len()
  let cells = it.children.map(child => child.at("children", default: child)).flatten()
  let cells = cells.filter(cell => cell.func() == table.cell).map(cell => cell.body)
  let columns = range(count).map(column => cells.slice(column).chunks(count).map(row => row.first()))
  let widest(bodies) = calc.max(0pt, ..bodies.map(body => measure(strong(body)).width))
  let words(body) = pieces(body).split(none).map(word => word.sum(default: "")).map(unbreakable-part)
  let most = columns.map(column => widest(column) + 1em.to-absolute())
  let least = columns.map(column => widest(column.map(words).flatten()) + 1em.to-absolute())
  let shrink = calc.min(1, room / least.sum())
  let share = calc.clamp((room - least.sum()) / calc.max(most.sum() - least.sum(), 0.1pt), 0, 1)
  show table.cell: set text(size: shrink * text.size)
  show table.cell.where(y: 0): strong
  show long-word: word => word.text.clusters().map(box).join()
  table(
    columns: least.zip(most).map(((low, high)) => shrink * (low + share * calc.max(high - low, 0pt))),
    align: it.align,
    inset: (x: shrink * 0.45 * text.size, y: 0.4em),
    table.hline(), ..it.children, table.hline(),
  )
}

#set table.hline(stroke: 0.5pt)
#show table: set text(size: 9pt, number-width: "tabular", hyphenate: false)
#show table: set par(justify: false)
#show table: it => if it.columns.all(width => width == auto) { layout(page => fitted(it, page.width)) } else { it }
