// The PDF template. `colors`, `title`, `name`, `paper` and `slides` are defined before it.

#set document(title: name, date: none)
#set text(
  font: ("Libertinus Serif", "New Computer Modern Math", "DejaVu Sans Mono"),
  size: if slides { 17pt } else { 10.5pt },
  fill: colors.ink,
  lang: "en",
)
#set par(leading: 0.62em, spacing: 1em)
#set list(indent: 0.6em, spacing: 0.8em)
#set enum(indent: 0.6em, spacing: 0.8em)
#show math.equation: set text(font: ("New Computer Modern Math", "Libertinus Serif"), weight: 450)
#show raw: set text(size: 1.02em)
#show heading: set text(fill: colors.accent, weight: "semibold")
#show heading: set block(above: 1.5em, below: 0.8em)
#show heading.where(level: 1): it => block(
  width: 100%, above: 1.6em, below: 0.7em, sticky: true, inset: (bottom: 0.35em),
  stroke: (bottom: 0.5pt + colors.accent), it.body,
)

#let faint(body) = text(fill: colors.faint, body)
#let rule = 0.5pt + colors.faint.lighten(55%)
#let footer(name) = text(if slides { 0.6em } else { 0.85em }, faint(grid(
  columns: (1fr, 3em), align: (left, right),
  box(width: 100%, height: 1em, clip: true, outset: (top: 0.3em), name),
  context counter(page).display(),
)))

#set page(
  ..if slides { (width: 254mm, height: 143mm, margin: (x: 14mm, top: 25mm, bottom: 11mm)) }
  else if paper == "a4" { (paper: "a4", margin: (x: 20mm, top: 20mm, bottom: 22mm)) }
  else { (paper: "us-letter", margin: (x: 22.95mm, top: 18mm, bottom: 21mm)) },
  footer: footer(title),
)

// Formulas

#let word(body) = math.class("normal", math.text(font: "Libertinus Serif", body))
#let digits(number) = math.class("normal", math.text(number))
#let tint(role, body) = math.class("normal", text(fill: colors.at(role), body))
#let marked(body) = box(
  fill: colors.highlight, stroke: (bottom: 0.7pt + colors.rate), radius: (top: 2pt),
  inset: (x: 0.1em), outset: (y: 0.2em), $#body$,
)
#let labeled(matrix, name) = math.class("normal", math.attach(
  math.limits(matrix), t: pad(bottom: 0.2em, math.equation(math.display(name))),
))
#let blank = box(width: 5em, height: 1.6em, baseline: 0.5em, stroke: 0.6pt + colors.faint)

// Scales down unbreakable content that exceeds the available width.
#let shrink-to-fit(body) = layout(space => {
  let width = measure(body).width
  if width <= space.width { body } else {
    scale(space.width / width * 100%, reflow: true, box(width: width, body))
  }
})

// Blocks

#let title-block(subtitle) = {
  let title-lines = {
    block(below: 0.7em, text(2em, weight: "semibold", fill: colors.accent, title))
    text(1.1em, faint(subtitle))
  }
  if slides { page(footer: none, margin: 20mm, align(horizon, title-lines)) }
  else { block(below: 1.4em, title-lines) }
}

#let handout(name, body) = page(footer: footer(name), counter(page).update(1) + body)

#let slide(name, body) = page(
  header: block(
    width: 100%, inset: (bottom: 0.4em), stroke: (bottom: 0.7pt + colors.accent),
    shrink-to-fit(box(text(1.2em, weight: "semibold", fill: colors.accent, name))),
  ),
  header-ascent: 6mm,
  // A small overflow reduces the font size; a large one continues on further slides.
  context {
    let fits(size) = measure(text(size, body), width: 226mm).height <= 106mm
    let size = (17pt, 15.5pt, 14pt, 12.5pt).find(fits)
    text(if size == none { 14pt } else { size }, body)
  },
)

#let lead-in(body) = block(sticky: true, par(body))

#let callout(tone, body, keep-with-next) = block(
  width: 100%, inset: (x: 0.8em, y: 0.65em), breakable: false, sticky: keep-with-next,
  fill: colors.at(tone).lighten(93%), stroke: (left: 2pt + colors.at(tone)), par(body),
)

#let definition-list(..cells) = block(breakable: cells.pos().len() > 12, grid(
  columns: (auto, 1fr), column-gutter: 1.2em, row-gutter: 0.85em, ..cells,
))

#let code(source, language) = block(
  width: 100%, inset: 0.7em, radius: 2pt, fill: luma(246),
  raw(source, lang: language, block: true),
)

#let answer-space(lines) = block(width: 100%, above: 0.4em, below: 1.5em, breakable: lines > 12, stack(
  ..range(lines).map(_ => block(width: 100%, height: 8mm, stroke: (bottom: rule))),
))

#let gallery(caption, keep-with-next, ..images) = block(width: 100%, breakable: false, sticky: keep-with-next, {
  align(center, stack(dir: ltr, ..images))
  if caption != none { block(width: 100%, above: 0.5em, align(center, faint(caption))) }
})

// Each line is (left side, rows, explanation, placement), and each row is (is-indented, formula).
// `placement` is "beside" the explanation, "alone" above it, or "wide" if it may need scaling down.
// The lines are blocks, because a grid would lay out each formula three times.
#let equations(depth, ..lines) = context {
  let lines = lines.pos()
  let row-count = lines.map(line => line.at(1).len()).sum()
  let needs-left-width = row-count > 1 or (lines.first().at(2) != none and lines.first().last() != "beside")
  let left-widths = lines.map(line => if needs-left-width { measure(line.first()).width } else { 0pt })
  let left-width = calc.max(..left-widths)
  let formulas = lines.zip(left-widths).map((((left, rows, _, placement), width)) => {
    let rows = rows.enumerate().map(((i, (is-indented, row))) => {
      show math.equation: set text(top-edge: "bounds", bottom-edge: "bounds")
      let start = if i == 0 { h(left-width - width) + left } else { h(left-width) }
      start + h(if is-indented { 2em } else { 0.28em }) + box(row)
    })
    if placement == "wide" { rows = rows.map(row => shrink-to-fit(box(row))) }
    if rows.len() == 1 { rows.first() } else { stack(spacing: 0.6em, ..rows) }
  })
  let formula-width = calc.max(16em.to-absolute(), ..lines.zip(formulas).map(((line, formula)) => {
    if line.last() == "beside" { measure(formula).width } else { 0pt }
  }))
  // Sticky blocks prevent an orphaned first or last line.
  let has-sticky-lines = lines.len() > 3 and lines.all(line => line.at(1).len() < 4)
  block(
    width: 100%, breakable: row-count > 3, inset: (left: 1.2em, y: 0.15em),
    stroke: if depth > 0 { (left: 1pt + colors.faint.lighten(60%)) },
    for (y, ((_, rows, explanation, placement), formula)) in lines.zip(formulas).enumerate() {
      let reason = if explanation != none { text(0.92em, faint(explanation)) }
      block(
        width: 100%, spacing: 0.95em, breakable: rows.len() > 6,
        sticky: has-sticky-lines and y in (0, lines.len() - 2),
        if placement == "beside" {
          box(width: formula-width + 1.6em, baseline: horizon, formula)
          box(width: 1fr, baseline: horizon, reason)
        } else if reason == none { formula } else {
          stack(spacing: 0.6em, formula, pad(left: left-width + 2em, reason))
        },
      )
    },
  )
}

#let substeps(depth, body) = pad(left: 2em * depth, text(0.92em, body))

#let answer-paragraph(body) = block(above: 1.5em, below: 2em, breakable: false, par(leading: 1.6em, body))

#let disabled-cell = table.cell(fill: luma(240), none)

#let answer-table(widths, caption, ..cells) = block(width: 100%, below: 1.5em, breakable: false, {
  if caption != none { align(center, text(0.92em, faint(caption))) }
  table(
    columns: widths, rows: 7.5mm, align: center + horizon, stroke: 0.5pt + colors.faint,
    inset: widths.map(width => if width == auto { (x: 0.7em, y: 0pt) } else { 0pt }), ..cells,
  )
})

#let number-text = text.with(font: "New Computer Modern Math", weight: 450)

#let highlighted-cell(body) = table.cell(fill: colors.highlight, strong(body))

// A width is that of the column's widest number, or `auto`. `has-plain-rows` means that each cell
// is one line of text. Typst lays out a cell once more for each `auto` size.
#let data-table(aligns, widths, has-plain-rows, caption, header, ..cells) = {
  let is-short = cells.pos().len() / aligns.len() <= 15 // a short table stays on one page
  if caption != none { block(width: 100%, sticky: true, align(center, text(0.92em, faint(caption)))) }
  block(width: 100%, above: if caption == none { 1.2em } else { 0.7em }, below: 1.2em,
    breakable: not is-short, align(center, text(0.9em, context {
      let sizes = header.map(measure)
      let header-height = calc.max(..sizes.map(size => size.height)) + 1.1em
      table(
        columns: widths.zip(sizes).map(((width, size)) => {
          if width == auto { auto } else { calc.max(width.to-absolute(), size.width) + 1.1em }
        }),
        rows: if has-plain-rows { (header-height, 1.443em) } else { auto },
        align: aligns.map(side => side + horizon), stroke: none, inset: (x: 0.55em, y: 0.38em),
        table.header(
          table.hline(stroke: 0.8pt),
          ..header.map(cell => table.cell(inset: 0.55em, cell)),
          table.hline(stroke: 0.5pt),
        ),
        ..cells,
        table.hline(stroke: 0.8pt),
      )
    })),
  )
}
