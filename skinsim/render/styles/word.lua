-- Figures and tables in Word. Quarto would put each in a table of one cell, which can break between it and its caption.
-- The styles are those of reference.docx.

local KEPT_ROWS = 20 -- a longer table may break across pages
local LINE = 105 -- characters across the page in the style "Table Text"

local function styled(style, blocks)
  return pandoc.Div(blocks, { ["custom-style"] = style })
end

local function as_paragraphs(blocks)
  return pandoc.Blocks(blocks):walk({ Plain = function(plain) return pandoc.Para(plain.content) end })
end

-- Give each column room for its longest word, and share out the rest, as a browser does.
local function fitted(tbl)
  local rows, least, most = pandoc.List({}), {}, {}
  rows:extend(tbl.head.rows)
  for _, body in ipairs(tbl.bodies) do rows:extend(body.body) end
  for _, row in ipairs(rows) do
    for column, cell in ipairs(row.cells) do
      local text = pandoc.utils.stringify(cell.contents)
      most[column] = math.max(most[column] or 0, utf8.len(text) + 4)
      least[column] = least[column] or 4
      for word in text:gmatch("[^ ]+") do least[column] = math.max(least[column], math.min(utf8.len(word), 24) + 4) end
    end
  end
  local low, high = 0, 0
  for column in ipairs(most) do low, high = low + least[column], high + most[column] end
  local share = math.max(0, math.min(1, (LINE - low) / math.max(high - low, 1)))
  for column, spec in ipairs(tbl.colspecs) do
    tbl.colspecs[column] = { spec[1], (least[column] + share * (most[column] - least[column])) / math.max(LINE, low) }
  end
  for number, row in ipairs(rows) do
    local stays = number < (#rows <= KEPT_ROWS and #rows or 3)
    local style = (low > LINE and "Small " or "") .. "Table Text" .. (stays and " Kept" or "")
    for _, cell in ipairs(row.cells) do
      cell.contents = { styled(style, #cell.contents > 0 and as_paragraphs(cell.contents) or pandoc.Para("\u{A0}")) }
    end
  end
  return tbl
end

function FloatRefTarget(float)
  if float.parent_id or float.has_subfloats or not (float.type == "Figure" or float.type == "Table") then
    return nil
  end
  local words = float.caption_long and quarto.utils.as_inlines(float.caption_long) or {}
  local caption = pandoc.Para(pandoc.Inlines(float.type .. "\u{A0}" .. float.order.order .. ": ") .. words)
  local content = quarto.utils.as_blocks(float.content)
  if float.type == "Table" then
    return pandoc.Div({ styled("Table Caption", caption), pandoc.Div(content), styled("Table End", pandoc.Para("\u{A0}")) }, { id = float.identifier })
  end
  return pandoc.Div({ styled("Captioned Figure", as_paragraphs(content)), styled("Image Caption", caption) }, { id = float.identifier })
end

-- LibreOffice cannot draw a lone bar, or a power of a lone bracket, so each pair is made one group.
local function grouped(tex)
  return (tex:gsub("(%b())([%^_]?)", function(pair, script)
    local inside = "(" .. grouped(pair:sub(2, -2)) .. ")"
    local is_plain = not pair:find("\\right%)$")
    return (script ~= "" and is_plain and "{" .. inside .. "}" or inside) .. script
  end))
end

function Math(formula)
  local tex = formula.text:gsub("\\[Bb]ig+[lr]?([()])", "%1"):gsub("\\left\\lvert", "\\lvert"):gsub("\\right\\rvert", "\\rvert")
  formula.text = grouped(tex):gsub("\\lvert", "\\left\\lvert"):gsub("\\rvert", "\\right\\rvert")
  return formula
end

Table = fitted
