-- :Orbit and its subcommands.
local connection = require("orbit.client")
local panel = require("orbit.panel")

local M = {}

--- Sends a command that needs an instruction, asking for one if `text` is empty.
function M.instructed(client, name, argument, text)
  local function send(instruction)
    if not instruction or instruction == "" or (name == "refine" and panel.refine(instruction)) then
      return
    end
    connection.execute(client, name, vim.tbl_extend("force", argument, { instruction = instruction }))
  end
  if text ~= "" then
    return send(text)
  end
  vim.ui.input({ prompt = ("Orbit %s: "):format(name) }, send)
end

local function line_range(first, last)
  return { start = { line = first, character = 0 }, ["end"] = { line = last, character = 0 } }
end

--- The current file with the given lines, or with the cursor's place.
local function here(command)
  if vim.bo.buftype ~= "" or vim.api.nvim_buf_get_name(0) == "" then
    return vim.empty_dict()
  end
  local last = command.range > 0 and command.line2 or command.line1 - 1
  return { uri = vim.uri_from_bufnr(0), range = line_range(command.line1 - 1, last) }
end

--- What every language server and linter reports. Orbit keeps those inside the code it fixes.
local function diagnostics(command)
  local all = vim.diagnostic.get(0, { severity = { min = vim.diagnostic.severity.WARN } })
  local chosen = vim.tbl_filter(function(item)
    return command.line1 <= item.end_lnum + 1 and item.lnum < command.line2
  end, all)
  return vim.tbl_map(function(item)
    return { range = line_range(item.lnum, item.lnum), message = item.message }
  end, #chosen > 0 and chosen or all)
end

local function reporting(name, describe)
  return function(client, argument)
    connection.execute(client, name, argument, function(result)
      vim.notify("Orbit: " .. describe(result))
    end)
  end
end

local subcommands = {
  accept = panel.accept,
  reject = panel.reject,
  explain = function(client, argument, text)
    connection.execute(client, "explain", vim.tbl_extend("force", argument, { instruction = text }))
  end,
  edit = function(client, argument, text)
    M.instructed(client, "edit", argument, text)
  end,
  fix = function(client, argument, text, command)
    local details = { instruction = text, diagnostics = diagnostics(command) }
    if command.bang then
      details = { instruction = text, anywhere = true }
    end
    connection.execute(client, "fix", vim.tbl_extend("force", argument, details))
  end,
  refine = function(client, argument, text)
    M.instructed(client, "refine", argument, text)
  end,
  refactor = function(client, argument, text)
    M.instructed(client, "refactor", argument, text)
  end,
  search = function(client, argument, text)
    argument.instruction = text
    connection.execute(client, "search", argument, function(result)
      local items = vim.tbl_map(function(hit)
        local symbol = type(hit.symbol) == "string" and hit.symbol or ""
        return { filename = vim.uri_to_fname(hit.uri), lnum = hit.start, text = symbol }
      end, result.hits)
      vim.fn.setqflist({}, " ", { title = "Orbit: " .. text, items = items })
      vim.cmd.copen()
    end)
  end,
  index = reporting("index", function(counts)
    return ("indexed %d files, %d pieces"):format(counts.files, counts.chunks)
  end),
  undo = reporting("undo", function(result)
    return "undid the change to " .. table.concat(result.files, ", ")
  end),
  cancel = reporting("cancel", function(result)
    return #result.cancelled > 0 and "cancelling" or "no run to cancel"
  end),
  status = reporting("status", function(status)
    local model = type(status.model) == "string" and status.model or "no model yet"
    return ("%s, %d running"):format(model, #status.running)
  end),
}

local function names()
  return vim.fn.sort(vim.tbl_keys(subcommands))
end

function M.run(command)
  local name, text = command.args:match("^(%S*)%s*(.-)%s*$")
  if not subcommands[name] then
    return connection.complain("use :Orbit with one of " .. table.concat(names(), ", "))
  end
  local client = connection.current()
  if client then
    subcommands[name](client, here(command), text, command)
  end
end

function M.complete(lead, line)
  if line:match("Orbit%s+%S+%s") then
    return {}
  end
  return vim.tbl_filter(function(name)
    return vim.startswith(name, lead)
  end, names())
end

return M
