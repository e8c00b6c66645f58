-- What the user can ask of the model. Each takes the argument of the server's command of that name.
local answer = require("orbit.views.answer")
local attention = require("orbit.attention")
local inbox = require("orbit.inbox")
local runs = require("orbit.runs")
local server = require("orbit.server")
local status = require("orbit.status")

local M = {}

--- Wraps a request that cannot do without an instruction.
local function instructed(prompt, send)
  return function(argument)
    if (argument.instruction or "") ~= "" then
      return send(argument)
    end
    vim.ui.input({ prompt = prompt }, function(text)
      vim.api.nvim_echo({}, false, {})
      if text and vim.trim(text) ~= "" then
        send(vim.tbl_extend("force", argument, { instruction = text }))
      end
    end)
  end
end

local function starting(name)
  return function(argument)
    runs.start(name, argument)
  end
end

M.fix = starting("fix")
M.hunt = starting("hunt")
M.resume = starting("resume")
M.document = starting("document")
M.tests = starting("tests")
M.edit = instructed("Change: ", starting("edit"))
M.refactor = instructed("Refactor: ", starting("refactor"))

--- A finding's quick fix is reviewed like any proposal.
function M.apply(argument)
  server.execute("show", { id = argument.id }, require("orbit.proposal").show)
end

function M.explain(argument)
  answer.begin("explain", argument)
end

M.ask = instructed("Ask: ", function(argument)
  answer.begin("ask", argument)
end)

M.follow_up = instructed("Follow up: ", function(argument)
  answer.follow_up(argument.instruction)
end)

M.refine = instructed("Refine: ", function(argument)
  local item = inbox.current()
  if item and item.refine and (argument.id or item.id) == item.id then
    return item:refine(argument)
  end
  runs.start("refine", argument)
end)

--- The first line with any text, for a hit that has no name.
local function opening_of(hit)
  local is_read, lines = pcall(vim.fn.readfile, vim.uri_to_fname(hit.uri), "", hit["end"])
  return vim.iter(is_read and lines or {}):skip(hit.start - 1):find(function(line)
    return line:match("%S")
  end) or ""
end

M.search = instructed("Search: ", function(argument)
  attention.expect()
  argument.show = nil -- The quickfix list takes the place of the server's page.
  server.execute("search", argument, function(result)
    if #result.hits == 0 then
      return status.say("Nothing was found.")
    end
    local items = vim.tbl_map(function(hit)
      local text = hit.symbol or opening_of(hit)
      return {
        filename = vim.uri_to_fname(hit.uri),
        lnum = hit.start,
        end_lnum = hit["end"],
        text = text,
      }
    end, result.hits)
    vim.fn.setqflist({}, " ", { title = "Orbit: " .. argument.instruction, items = items })
    if attention.is_waiting() then
      return vim.cmd("botright copen")
    end
    status.say("The search is done: :copen")
  end)
end)

return M
