-- A few lines in the bottom right corner, which never take the focus.
local window = require("orbit.views.window")

local M = {}

local WIDTH, HEIGHT = 72, 8
local wanted, float = {}, nil

local function close()
  if float and vim.api.nvim_win_is_valid(float) then
    vim.api.nvim_win_close(float, true)
  end
  float = nil
end

local function draw()
  local is_here = float and vim.list_contains(vim.api.nvim_tabpage_list_wins(0), float)
  if #wanted == 0 or not is_here then
    close()
  end
  if #wanted == 0 then
    return
  end
  local lines, width = {}, #"Orbit" + 2
  for _, entry in ipairs(wanted) do
    for text in vim.gsplit(vim.trim(entry[1]), "\n") do
      table.insert(lines, { { text, entry[2] } })
      width = math.max(width, vim.fn.strdisplaywidth(text))
    end
  end
  local config = {
    relative = "editor",
    anchor = "SE",
    row = vim.o.lines - vim.o.cmdheight - 1,
    col = vim.o.columns,
    width = math.max(1, math.min(width, WIDTH, vim.o.columns - 2)),
    height = 1,
    border = "rounded",
    title = " Orbit ",
    focusable = false,
    zindex = 40,
  }
  if not float then
    local first = vim.tbl_extend("force", config, { style = "minimal", noautocmd = true })
    float = vim.api.nvim_open_win(window.scratch("corner"), false, first)
    window.set(float, window.PLAIN)
    window.set(float, { winbar = "", winhighlight = "NormalFloat:Normal,FloatBorder:OrbitHint" })
  end
  window.write(vim.api.nvim_win_get_buf(float), lines)
  vim.api.nvim_win_set_width(float, config.width)
  config.height = math.min(vim.api.nvim_win_text_height(float, {}).all, HEIGHT)
  -- It moves to the top rather than cover the line that the user is on.
  if
    vim.fn.screenpos(0, vim.fn.line("."), vim.fn.col(".")).row > config.row - config.height - 2
  then
    config.anchor, config.row = "NE", 1
  end
  vim.api.nvim_win_set_config(float, config)
end

local is_due = false

local function draw_soon()
  if is_due or (#wanted == 0 and not float) then
    return
  end
  is_due = true
  vim.schedule(function()
    is_due = false
    if vim.fn.getcmdwintype() == "" then -- Windows are locked while that one is open.
      draw()
    end
    if vim.fn.mode() == "c" then
      vim.cmd.redraw()
    end
  end)
end

vim.api.nvim_create_autocmd(
  { "TabEnter", "VimResized", "WinClosed", "CmdwinLeave", "CursorMoved", "CursorMovedI" },
  {
    group = vim.api.nvim_create_augroup("orbit.corner", {}),
    callback = draw_soon,
  }
)

--- Shows a list of `{ text, highlight }`, or closes for an empty one.
function M.show(entries)
  wanted = entries
  draw_soon()
end

return M
