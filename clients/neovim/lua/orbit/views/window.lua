-- What the views share: scratch buffers, their windows, and jumps from them to code.
require("orbit.views.highlights")

local M = {}

local COLUMNS_FOR_A_SIDE = 140
local namespace = vim.api.nvim_create_namespace("orbit.text")

--- A read-only buffer that goes with its window. Its text comes from a model, so no modeline counts.
function M.scratch(name, filetype)
  local buffer = vim.api.nvim_create_buf(false, true)
  local options = { bufhidden = "wipe", modeline = false, modifiable = false, undolevels = -1 }
  for option, value in pairs(options) do
    vim.bo[buffer][option] = value
  end
  vim.b[buffer].orbit_view = true
  M.rename(buffer, name)
  vim.bo[buffer].filetype = filetype or ""
  return buffer
end

local function wipe_others_named(name, buffer)
  for _, other in ipairs(vim.api.nvim_list_bufs()) do
    if other ~= buffer and name ~= "" and vim.api.nvim_buf_get_name(other) == name then
      vim.api.nvim_buf_delete(other, { force = true })
    end
  end
end

function M.rename(buffer, name)
  local old, new = vim.api.nvim_buf_get_name(buffer), "orbit://" .. name
  wipe_others_named(new, buffer)
  vim.api.nvim_buf_set_name(buffer, new)
  wipe_others_named(old, buffer) -- Neovim keeps an empty buffer under the old name.
end

--- Replaces a buffer's text. A line is a string, or a list of `{ text, highlight }`.
function M.write(buffer, lines)
  local texts, marks = {}, {}
  for row, line in ipairs(lines) do
    local text = ""
    for _, chunk in ipairs(type(line) == "string" and { { line } } or line) do
      if chunk[2] then
        table.insert(
          marks,
          { row - 1, #text, { end_col = #text + #chunk[1], hl_group = chunk[2] } }
        )
      end
      text = text .. chunk[1]:gsub("\n", " ")
    end
    texts[row] = text
  end
  -- Lines that stay are left alone, so that text which streams in moves no cursor or selection.
  local old, same = vim.api.nvim_buf_get_lines(buffer, 0, -1, true), 0
  while old[same + 1] and old[same + 1] == texts[same + 1] do
    same = same + 1
  end
  vim.bo[buffer].modifiable = true
  vim.api.nvim_buf_set_lines(buffer, same, -1, true, vim.list_slice(texts, same + 1))
  vim.bo[buffer].modifiable = false
  vim.api.nvim_buf_clear_namespace(buffer, namespace, 0, -1)
  for _, mark in ipairs(marks) do
    vim.api.nvim_buf_set_extmark(buffer, namespace, unpack(mark))
  end
end

function M.map(buffer, keys)
  for key, action in pairs(keys) do
    vim.keymap.set("n", key, action, { buffer = buffer, nowait = true })
  end
end

--- Like `:setlocal`, so that no window or buffer of the user's inherits the values.
function M.set(window, options)
  for name, value in pairs(options) do
    vim.api.nvim_set_option_value(name, value, { win = window, scope = "local" })
  end
end

--- A new window copies the options of the one it came from, which may be a diff of the user's.
M.PLAIN = {
  colorcolumn = "",
  cursorbind = false,
  diff = false,
  foldcolumn = "0",
  foldenable = false,
  list = false,
  number = false,
  relativenumber = false,
  scrollbind = false,
  signcolumn = "no",
  spell = false,
  statuscolumn = "",
  wrap = true,
  linebreak = true,
}

--- Opens a buffer beside the code where there is room, or below it, and goes there.
function M.split(buffer)
  local config = { split = "below", win = -1, height = math.floor(vim.o.lines / 2) - 1 }
  if vim.o.columns >= COLUMNS_FOR_A_SIDE then
    config = { split = "right", win = -1, width = math.min(80, math.floor(vim.o.columns * 0.45)) }
  end
  if vim.b.orbit_view then
    config.height, config.width = nil, nil -- It shares the room with the view that it came from.
  end
  local origin = vim.api.nvim_get_current_win()
  local window = vim.api.nvim_open_win(buffer, true, config)
  vim.w[window].orbit_origin = origin
  M.set(window, M.PLAIN)
  return window
end

--- Closes every window on a buffer. The cursor, if it was in one, goes back to where it came from.
function M.close_all(buffer)
  for _, window in ipairs(vim.fn.win_findbuf(buffer)) do
    if window == vim.api.nvim_get_current_win() then
      vim.fn.win_gotoid(vim.w.orbit_origin or 0)
    end
    if not pcall(vim.api.nvim_win_close, window, true) then
      M.set(window, { winfixbuf = false })
      vim.api.nvim_win_call(window, vim.cmd.enew) -- The last window cannot close.
    end
  end
end

local function literal(text)
  return (text:gsub("%c", " "):gsub("%%", "%%%%"))
end

--- Writes a title and `{ key, what it does }` pairs above a window.
function M.set_bar(window, title, keys)
  local bar = "%#OrbitTitle# " .. literal(title) .. "%*%<"
  for _, key in ipairs(keys) do
    bar = ("%s  %%#OrbitKey#%s%%* %s"):format(bar, literal(key[1]), literal(key[2]))
  end
  M.set(window, { winbar = bar })
end

local function holds_code(window)
  return window
    and vim.api.nvim_win_is_valid(window)
    and vim.api.nvim_win_get_tabpage(window) == vim.api.nvim_get_current_tabpage()
    and vim.fn.win_gettype(window) == ""
    and vim.bo[vim.api.nvim_win_get_buf(window)].buftype == ""
    and not vim.wo[window].winfixbuf
end

--- Goes to one of the server's places, in a window for code.
function M.jump(place)
  local buffer = require("orbit.roots").buffer_of(place.uri)
  if not buffer then
    return require("orbit.status").complain("That buffer is gone.")
  end
  local candidates = vim.fn.win_findbuf(buffer)
  vim.list_extend(candidates, { vim.w.orbit_origin })
  vim.list_extend(candidates, vim.api.nvim_tabpage_list_wins(0))
  local window = vim.iter(candidates):find(holds_code)
  if window then
    vim.api.nvim_set_current_win(window)
    vim.cmd("normal! m'")
    vim.cmd("hide buffer " .. buffer)
  else
    vim.cmd("topleft sbuffer " .. buffer)
  end
  vim.bo.buflisted = true
  vim.fn.cursor((place.line or 0) + 1, 1)
  vim.cmd("normal! ^zvzz")
end

return M
