-- What Orbit has to tell: progress, what waits for review, and messages.
local corner = require("orbit.views.corner")
local options = require("orbit.options")

local M = {}

local LEVELS = vim.log.levels
local HIGHLIGHTS = { [LEVELS.ERROR] = "OrbitFailed", [LEVELS.WARN] = "OrbitUnchecked" }
local KEPT = 100

--- Every message, oldest first, as `{ text, level }`.
M.history = {}

local tasks, waiting, messages = {}, nil, {}
local clock = assert(vim.uv.new_timer())

local function activity()
  local lines = vim.tbl_map(function(task)
    local share = task.percentage and (" %d%%"):format(task.percentage) or ""
    local text = vim.fn.strcharpart(task.message:gsub("%s+", " "), 0, 50)
    return { ("%s%s, %d s"):format(text, share, os.time() - task.started), "OrbitHint" }
  end, tasks)
  table.insert(lines, waiting and { waiting, "OrbitKey" })
  return lines
end

function M.summary()
  local texts = vim.tbl_map(function(line)
    return line[1]
  end, activity())
  return #texts > 0 and "Orbit: " .. table.concat(texts, " | ") or ""
end

local function refresh()
  local lines = vim.list_slice(messages)
  corner.show(vim.list_extend(lines, options.current.progress and activity() or {}))
  vim.api.nvim_exec_autocmds("User", { pattern = "OrbitStatus", modeline = false })
  vim.cmd.redrawstatus({ bang = true })
  if #tasks > 0 then
    clock:start(1000, 0, vim.schedule_wrap(refresh))
  end
end

local function without(list, unwanted)
  return vim.tbl_filter(function(item)
    return item ~= unwanted
  end, list)
end

--- A message goes at the first key after it could be read, so one who looked away misses nothing.
local function expire(message)
  vim.defer_fn(function()
    local listener = vim.api.nvim_create_namespace("")
    vim.on_key(function()
      vim.on_key(nil, listener)
      vim.schedule(function()
        messages = without(messages, message)
        refresh()
      end)
    end, listener)
  end, 1000 + 30 * math.min(#message[1], 300))
end

--- Unlike the command line, the corner is seen in Insert mode and never asks to press Enter.
function M.say(text, level)
  level = level or LEVELS.INFO
  table.insert(M.history, { text, level })
  M.history = vim.list_slice(M.history, #M.history - KEPT + 1)
  if options.current.notify then
    return options.current.notify("Orbit: " .. text, level)
  end
  local message = { text, HIGHLIGHTS[level] }
  messages = { messages[#messages] }
  table.insert(messages, message)
  expire(message)
  refresh()
end

function M.complain(text)
  M.say(text, LEVELS.ERROR)
end

--- Messages are about what went before, so a new action or view takes them away.
function M.clear_messages()
  messages = {}
  refresh()
end

function M.show_history()
  local chunks = vim.tbl_map(function(entry)
    return { entry[1] .. "\n", HIGHLIGHTS[entry[2]] }
  end, M.history)
  vim.api.nvim_echo(#chunks > 0 and chunks or { { "Orbit has said nothing yet." } }, false, {})
end

---@param text string?
function M.set_waiting(text)
  waiting = text
  refresh()
end

function M.on_progress(params)
  local value = params.value
  local task = vim.iter(tasks):find(function(known)
    return known.token == params.token
  end)
  if value.kind == "begin" then
    table.insert(
      tasks,
      { token = params.token, message = value.message or "Working", started = os.time() }
    )
  elseif value.kind == "end" then
    tasks = without(tasks, task)
  elseif task then
    task.message, task.percentage = value.message or task.message, value.percentage
  end
  refresh()
end

function M.clear_progress()
  tasks = {}
  refresh()
end

return M
