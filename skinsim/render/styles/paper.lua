-- A Pandoc filter for every format of `skinsim report`.

local left_out = {} -- for each label that this run or format lacks, its kind and its name

local function read_left_out(meta)
  left_out = meta["left-out"] or {}
end

local function label_of(citation)
  return (citation.id:gsub("^%u", string.lower))
end

-- A cross-reference to what was left out becomes words.
local function in_words(cite)
  if not cite.citations:find_if(function(citation) return left_out[label_of(citation)] end) then
    return nil
  end
  local words = pandoc.Inlines({})
  for number, citation in ipairs(cite.citations) do
    if number > 1 then words:extend(pandoc.Inlines(", ")) end
    local absent = left_out[label_of(citation)]
    if absent then
      local kind, name = table.unpack(absent)
      local lead = (#citation.prefix > 0 or citation.mode == "SuppressAuthor") and citation.prefix or kind
      if #lead > 0 then words:extend(lead .. { pandoc.Space() }) end
      words:extend(name .. pandoc.Inlines(" (not shown)") .. citation.suffix)
    else
      words:insert(pandoc.Cite({}, { citation }))
    end
  end
  return words
end

local function without_dead_link(link)
  return left_out[link.target:match("^#(.*)")] and link.content or nil
end

-- The grey tag under a heading stays with what follows it.
local function source_tag(paragraph)
  local span = paragraph.content[1]
  if quarto.doc.is_format("typst") and #paragraph.content == 1 and span.t == "Span" and span.classes:includes("source") then
    local opening = pandoc.RawInline("typst", "#block(sticky: true, above: 0pt, text(size: 8.5pt, fill: luma(90))[")
    return pandoc.Plain({ opening, span, pandoc.RawInline("typst", "])") })
  end
end

-- Pandoc rounds the spaces \; and \: down to nothing in Typst.
local function with_spaces(formula)
  if quarto.doc.is_format("typst") then
    formula.text = formula.text:gsub("\\.", { ["\\;"] = "\\ ", ["\\:"] = "\\ " })
    return formula
  end
end

return {
  { Meta = read_left_out },
  { Cite = in_words, Link = without_dead_link, Para = source_tag, Math = with_spaces },
}
