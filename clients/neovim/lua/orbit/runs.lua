-- The runs of this Neovim, as the server last reported them.
local attention = require("orbit.attention")
local server = require("orbit.server")
local status = require("orbit.status")

local M = {}

local known, streamed = {}, {}
local latest

--- Who hears of each report. They are named, as each of them needs this module.
local LISTENERS = { "orbit.proposal", "orbit.plan", "orbit.views.answer", "orbit.views.runs" }

--- Sends a command that starts a run.
---@param on_start? fun(id: string)
---@param on_error? fun()
function M.start(name, argument, on_start, on_error)
  attention.expect()
  server.execute(name, argument, function(result)
    return on_start and on_start(result.id)
  end, function(message)
    status.complain(message)
    return on_error and on_error()
  end)
end

function M.get(id)
  return known[id]
end

--- Keeps a run that was fetched, without announcing it.
function M.remember(run)
  known[run.id] = run
end

--- As much of an answer as there is.
function M.answer(id)
  return known[id] and known[id].answer or streamed[id] or ""
end

function M.on_run(run)
  local previous = known[run.id]
  known[run.id] = run
  latest = run
  local has_ended = previous and previous.status == "running" and run.status ~= "running"
  if has_ended and run.status == "cancelled" and not (run.applied or run.rejected) then
    status.say("Cancelled.")
  end
  for _, name in ipairs(LISTENERS) do
    require(name).on_run(run, previous)
  end
  require("orbit.inbox").on_run(run)
end

function M.on_text(params)
  streamed[params.id] = (streamed[params.id] or "") .. params.text
  require("orbit.views.answer").on_text(params.id)
end

--- A run's error follows its report. A failed check is left to the proposal's view to tell.
function M.on_message(params)
  local text = params.message:gsub("^Orbit: ", "")
  if latest and latest.diff and latest.error and vim.startswith(text, latest.error) then
    local item = require("orbit.inbox").find(latest.id)
    if latest.verdict == "failed" and item and item.view then
      return
    end
    text = latest.error
  end
  status.say(text, ({ vim.log.levels.ERROR, vim.log.levels.WARN })[params.type])
end

--- The server has gone, and with it whatever was running.
function M.abandon(reason)
  for _, run in pairs(known) do
    if run.status == "running" then
      local ended = vim.tbl_extend("force", run, { status = "failed", error = reason })
      if run.diff and not run.verdict then
        ended.verdict, ended.standing = "unchecked", "Not checked: the server stopped first."
      end
      M.on_run(ended)
      status.complain(reason)
    end
  end
end

--- A run's request, on one line.
function M.title(run)
  local request = vim.trim((run.request or ""):gsub("%s+", " "))
  return request ~= "" and request or run.kind
end

return M
