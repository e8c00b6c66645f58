-- The window in which a conversation's answers stream.
local roots = require("orbit.roots")
local runs = require("orbit.runs")
local server = require("orbit.server")
local status = require("orbit.status")
local window = require("orbit.views.window")

local M = {}

local KEYS = {
  { "a", "follow up" },
  { "<Tab>", "next link" },
  { "<CR>", "jump" },
  { "s", "stop" },
  { "q", "close" },
}
local namespace = vim.api.nvim_create_namespace("orbit.links")

--- The conversation, as `{ question, id, failed }`. The id comes with the server's reply.
local turns = {}
--- Where each place is named, as `{ row, first, last, place }`, in the order of the text.
local links = {}
local buffer

local function is_open()
  return buffer ~= nil and vim.api.nvim_buf_is_loaded(buffer)
end

local function is_running(turn)
  local run = runs.get(turn.id)
  return not turn.failed and (not run or run.status == "running")
end

--- Finds the names of places in a line. Of two that overlap, as `a.py:1` and `a.py:12`, the longer wins.
local function find_links(line, row, places)
  local found = {}
  for _, place in ipairs(places) do
    local first, last = line:find(place.text, 1, true)
    while first and last >= first do
      if
        not (
          line:sub(first - 1, first - 1):match("[%w_]")
          or line:sub(last + 1, last + 1):match("[%w_]")
        )
      then
        table.insert(found, { row = row, first = first, last = last, place = place })
      end
      first, last = line:find(place.text, last + 1, true)
    end
  end
  table.sort(found, function(a, b)
    return a.first < b.first or (a.first == b.first and a.last > b.last)
  end)
  local reached = 0
  for _, link in ipairs(found) do
    if link.first > reached then
      reached = link.last
      table.insert(links, link)
    end
  end
end

local function add_turn(lines, turn)
  local run = runs.get(turn.id) or {}
  local function add(text, places)
    for line in vim.gsplit(text, "\r?\n") do
      table.insert(lines, line)
      find_links(line, #lines, places or {})
    end
  end
  add((#lines > 0 and "\n" or "") .. "# " .. turn.question:gsub("%s+", " "))
  if run.subject and turn == turns[1] then
    add(run.subject.text, { run.subject })
  end
  add("\n" .. vim.trim(runs.answer(turn.id)) .. (is_running(turn) and "▍" or ""), run.links)
  if run.status == "cancelled" or run.error or turn.failed then
    add(
      "> " .. (run.error or (turn.failed and "The question did not reach the model." or "Stopped."))
    )
  end
end

local function draw()
  if not is_open() then
    return
  end
  local last_line = vim.api.nvim_buf_line_count(buffer)
  local following = vim.tbl_filter(function(shown)
    return vim.w[shown].orbit_follows and vim.fn.line(".", shown) == last_line
  end, vim.fn.win_findbuf(buffer))
  local lines = {}
  links = {}
  for _, turn in ipairs(turns) do
    add_turn(lines, turn)
  end
  window.write(buffer, lines)
  vim.api.nvim_buf_clear_namespace(buffer, namespace, 0, -1)
  for _, link in ipairs(links) do
    local mark = { end_col = link.last, hl_group = "OrbitLink" }
    vim.api.nvim_buf_set_extmark(buffer, namespace, link.row - 1, link.first - 1, mark)
  end
  for _, shown in ipairs(following) do
    vim.api.nvim_win_set_cursor(shown, { #lines, #lines[#lines] })
    vim.w[shown].orbit_follows = is_running(turns[#turns])
  end
end

local function jump()
  local row, column = vim.fn.line("."), vim.fn.col(".")
  local chosen
  for _, link in ipairs(links) do
    if link.row == row and (not chosen or link.first <= column) then
      chosen = link
    end
  end
  if chosen then
    window.jump(chosen.place)
  end
end

local function step_link(direction)
  local row, column = vim.fn.line("."), vim.fn.col(".")
  local ordered = direction > 0 and links or vim.iter(links):rev():totable()
  local link = vim.iter(ordered):find(function(other)
    return (other.row ~= row and other.row - row or other.first - column) * direction > 0
  end) or ordered[1]
  if link then
    vim.w.orbit_follows = false
    vim.fn.cursor(link.row, link.first)
  end
end

local function stop()
  local turn = turns[#turns]
  if turn.id and is_running(turn) then
    server.execute("cancel", { id = turn.id })
  end
end

local function open()
  if not is_open() then
    buffer = window.scratch("answer", "markdown")
    -- stylua: ignore
    window.map(buffer, {
      a = function() require("orbit.requests").follow_up({}) end,
      q = function() stop() window.close_all(buffer) end,
      s = stop,
      ["<CR>"] = jump,
      ["<Tab>"] = function() step_link(1) end,
      ["<S-Tab>"] = function() step_link(-1) end,
    })
  end
  local root = roots.current()
  if vim.fn.win_gotoid(vim.fn.bufwinid(buffer)) == 0 then
    window.set_bar(window.split(buffer), "Orbit", KEYS)
  end
  vim.b[buffer].orbit_root = root
  draw()
end

local function ask(name, argument)
  local question = argument.instruction or ""
  local turn = { question = question ~= "" and question or "Explain" }
  table.insert(turns, turn)
  runs.start(name, argument, function(id)
    turn.id = id
    draw()
  end, function()
    turn.failed = true
    draw()
  end)
  open()
  vim.w.orbit_follows = true
  vim.fn.cursor(vim.fn.line("$"), 1)
end

--- Sends `explain` or `ask`, which starts a conversation unless it names the last answer.
function M.begin(name, argument)
  if not (argument.id and turns[#turns] and turns[#turns].id == argument.id) then
    turns = {}
  end
  ask(name, argument)
end

function M.follow_up(question)
  if turns[#turns] and is_running(turns[#turns]) then
    return status.complain("Wait for the answer, or stop it with `s`.")
  end
  local last = vim.iter(turns):rfind(function(turn)
    return (runs.get(turn.id) or {}).status == "answered"
  end)
  local root = roots.current()
  ask("ask", {
    instruction = question,
    id = last and last.id,
    uri = not last and root and vim.uri_from_fname(root) or nil,
  })
end

--- Shows earlier answers, oldest first.
function M.show(conversation)
  turns = vim.tbl_map(function(run)
    runs.remember(run)
    return { question = runs.title(run), id = run.id }
  end, conversation)
  open()
  vim.fn.cursor(1, 1)
end

function M.reopen()
  if #turns == 0 then
    return status.say("There is no answer yet. :Orbit runs has earlier ones.")
  end
  open()
end

function M.is_current()
  return buffer == vim.api.nvim_get_current_buf()
end

function M.on_text(id)
  for _, turn in ipairs(turns) do
    if turn.id == id then
      return draw()
    end
  end
end

function M.on_run(run)
  M.on_text(run.id)
end

return M
