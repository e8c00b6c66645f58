-- The list of recent runs, each of which unfolds into its tasks and evidence.
local highlights = require("orbit.views.highlights")
local runs = require("orbit.runs")
local server = require("orbit.server")
local status = require("orbit.status")
local window = require("orbit.views.window")

local M = {}

local KEYS = {
  { "<CR>", "open" },
  { "o", "details" },
  { "u", "undo" },
  { "s", "stop" },
  { "r", "resume" },
  { "q", "close" },
}

local listed, unfolded = {}, {}
--- For each line, its `run`, and its `task` or `evidence`.
local rows = {}
local buffer

local function is_open()
  return buffer ~= nil and vim.api.nvim_buf_is_loaded(buffer)
end

local function state_of(run)
  if run.applied then
    return "applied", "OrbitPassed"
  elseif run.rejected then
    return "rejected", "OrbitHint"
  elseif run.status == "answered" and run.plan then
    return "planned"
  elseif run.status == "completed" then
    return "proposed"
  end
  return run.status,
    ({ failed = "OrbitFailed", running = "OrbitKey", cancelled = "OrbitHint" })[run.status]
end

local function summary_of(run)
  local is_today = os.date("%F", run.started) == os.date("%F")
  local state, highlight = state_of(run)
  return {
    { os.date(is_today and "%H:%M  " or "%m-%d  ", run.started), "OrbitHint" },
    { ("%-10s"):format(state), highlight },
    { ("%-10s"):format(run.diff and run.verdict or ""), highlights.of_verdict(run.verdict) },
    { ("%-9s"):format(run.kind), "OrbitHint" },
    { runs.title(run) },
  }
end

local function draw()
  local lines = {}
  rows = {}
  local function add(line, row)
    table.insert(lines, line)
    table.insert(rows, row)
  end
  for _, run in ipairs(listed) do
    add(summary_of(run), { run = run })
    if unfolded[run.id] then
      local speed = run.speed and (", %.0f tokens/s"):format(run.speed) or ""
      local seconds = run.metrics and run.metrics.seconds or 0
      add({ { ("  %s, %.1f s%s"):format(run.id, seconds, speed), "OrbitHint" } }, { run = run })
      if run.error or run.standing then
        add("  " .. (run.error or run.standing), { run = run })
      end
      for _, text in ipairs(vim.split(run.summary or "", "\n", { trimempty = true })) do
        add("  " .. text, { run = run })
      end
      for _, task in ipairs(run.tasks or {}) do
        add({ { "  task: ", "OrbitHint" }, { task.text, "OrbitLink" } }, { run = run, task = task })
      end
      for _, evidence in ipairs(run.evidence or {}) do
        local line =
          { { ("  %s: "):format(evidence.step), "OrbitHint" }, { evidence.command, "OrbitLink" } }
        add(line, { run = run, evidence = evidence })
      end
    end
  end
  window.write(buffer, #lines > 0 and lines or { "No runs yet." })
end

--- The cursor stays on its run when newer ones push it down, so that a key hits the one meant.
local function refresh()
  server.execute("runs", {}, function(result)
    if not is_open() then
      return
    end
    local shown = vim.fn.win_findbuf(buffer)[1]
    local line = vim.fn.line(".", shown)
    local function first_line_of(id)
      return vim.iter(ipairs(rows)):find(function(_, row)
        return row.run.id == id
      end)
    end
    local id = rows[line] and rows[line].run.id
    local offset = id and line - first_line_of(id)
    listed = result.runs
    draw()
    if id and first_line_of(id) then
      vim.api.nvim_win_set_cursor(shown, { math.min(first_line_of(id) + offset, #rows), 0 })
    end
  end)
end

local function toggle(row)
  unfolded[row.run.id] = not unfolded[row.run.id]
  local line = vim.fn.line(".")
  while rows[line - 1] and rows[line - 1].run == row.run do
    line = line - 1
  end
  draw()
  vim.fn.cursor(line, 1)
end

local function show_evidence(run, evidence)
  server.execute("show", { id = run.id, hash = evidence.hash }, function(result)
    local output = window.scratch("evidence")
    window.write(output, vim.split("$ " .. evidence.command .. "\n" .. result.output, "\r?\n"))
    window.map(output, {
      q = function()
        window.close_all(output)
      end,
    })
    window.set_bar(window.split(output), evidence.step, { { "q", "close" } })
  end)
end

local function conversation_of(run)
  return vim
    .iter(listed)
    :rev()
    :filter(function(other)
      return other.conversation == run.conversation
    end)
    :totable()
end

local function open_row(row)
  local run = row.run
  if row.task then
    window.jump(row.task)
  elseif row.evidence then
    show_evidence(run, row.evidence)
  elseif run.diff then
    server.execute("show", { id = run.id }, require("orbit.proposal").show)
  elseif run.plan then
    require("orbit.plan").show(run)
  elseif run.conversation then
    require("orbit.views.answer").show(conversation_of(run))
  else
    toggle(row)
  end
end

local function undo(row)
  require("orbit.proposal").undo({ id = row.run.id })
end

local function cancel(row)
  server.execute("cancel", { id = row.run.id }, function(result)
    return #result.cancelled == 0 and status.say("That run is not going.")
  end)
end

local function resume(row)
  runs.start("resume", { id = row.run.id })
end

local function on_row(action)
  return function()
    local row = rows[vim.fn.line(".")]
    return row and action(row)
  end
end

function M.open()
  if not is_open() then
    buffer, rows = window.scratch("runs"), {}
    window.map(buffer, {
      ["<CR>"] = on_row(open_row),
      o = on_row(toggle),
      u = on_row(undo),
      s = on_row(cancel),
      r = on_row(resume),
      q = function()
        window.close_all(buffer)
      end,
    })
  end
  if vim.fn.win_gotoid(vim.fn.bufwinid(buffer)) == 0 then
    local opened = window.split(buffer)
    window.set(opened, { cursorline = true, breakindent = true, breakindentopt = "shift:4" })
    window.set_bar(opened, "Runs", KEYS)
  end
  refresh()
end

function M.on_run()
  if is_open() and vim.lsp.get_clients({ name = "orbit" })[1] then
    refresh()
  end
end

return M
