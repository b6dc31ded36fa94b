-- The user's title and authors arrive in hexadecimal, and become text only now that Quarto has finished.
-- It would run a shortcode in them however that was escaped.

local function decoded(text)
  local digits = text:match("^hexadecimal(%x+)$")
  return digits and (digits:gsub("..", function(byte) return string.char(tonumber(byte, 16)) end))
end

local function restored(value)
  local kind = pandoc.utils.type(value)
  if kind == "string" or kind == "Inlines" then
    local text = decoded(pandoc.utils.stringify(value))
    -- Pandoc leaves a leading "=" or "1." for Typst to read as a heading or a list.
    return text and pandoc.Inlines({ pandoc.RawInline("typst", "#[];") }) .. pandoc.Inlines(text) or value
  elseif kind == "Meta" or kind == "List" or kind == "table" then
    for key, item in pairs(value) do value[key] = restored(item) end
  end
  return value
end

return { { Meta = restored } }
