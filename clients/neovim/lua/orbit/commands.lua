-- :Orbit and the <Plug> mappings: from where the user is, to a request.
local answer = require("orbit.views.answer")
local inbox = require("orbit.inbox")
local requests = require("orbit.requests")
local roots = require("orbit.roots")
local server = require("orbit.server")
local status = require("orbit.status")

local M = {}

---@class orbit.Call
---@field text string What follows the subcommand.
---@field range lsp.Range Empty for a cursor.
---@field bang? boolean

local function in_project(call)
  local root = roots.current()
  return { uri = root and vim.uri_from_fname(root), instruction = call.text }
end

--- Wraps a subcommand that works on the code of the current buffer.
local function on_code(send)
  return function(call)
    local buffer = vim.api.nvim_get_current_buf()
    if vim.b.orbit_view or not vim.list_contains({ "", "nofile", "acwrite" }, vim.bo.buftype) then
      return status.complain("Go to the code that you mean first.")
    end
    local client, fault = server.connect()
    if not client then
      return status.complain(fault)
    end
    local uri = roots.is_file(buffer) and vim.uri_from_bufnr(buffer)
      or require("orbit.untitled").open(client, buffer)
    send({ uri = uri, range = call.range, instruction = call.text })
  end
end

local function on_project(send)
  return function(call)
    send(in_project(call))
  end
end

local function on_item(action)
  return function(call)
    local item = inbox.current()
    if not item then
      return status.say("Nothing waits for review.")
    end
    item[action](item, call.bang)
  end
end

local function reporting(name, describe)
  return function(call)
    require("orbit.attention").expect()
    server.execute(name, in_project(call), function(result)
      status.say(describe(result))
    end)
  end
end

local function describe_status(found)
  return ("%s. The workspace is %s. Running: %d."):format(
    found.model and "The model is " .. found.model or "There is no model yet: :Orbit model",
    found.trusted and "trusted" or "not trusted",
    #found.running
  )
end

local fix_here = on_code(function(argument)
  argument.diagnostics = require("orbit.diagnostics").near(0, argument.range)
  requests.fix(argument)
end)

---@type table<string, fun(call: orbit.Call)>
local subcommands = {
  explain = on_code(requests.explain),
  edit = on_code(requests.edit),
  document = on_code(requests.document),
  tests = on_code(requests.tests),
  fix = function(call)
    if call.bang then
      return requests.fix(vim.tbl_extend("force", in_project(call), { anywhere = true }))
    end
    fix_here(call)
  end,
  hunt = function(call)
    if call.bang then
      return requests.hunt({ uri = in_project(call).uri, anywhere = true })
    end
    on_code(requests.hunt)(call)
  end,
  resume = on_project(requests.resume),
  ask = function(call)
    local follows = call.bang or answer.is_current()
    requests[follows and "follow_up" or "ask"](in_project(call))
  end,
  refine = on_project(requests.refine),
  refactor = on_project(requests.refactor),
  search = on_project(requests.search),
  review = inbox.review,
  accept = on_item("accept"),
  reject = on_item("reject"),
  undo = on_project(require("orbit.proposal").undo),
  cancel = function()
    server.execute("cancel", {}, function(result)
      return #result.cancelled == 0 and status.say("No run is going.")
    end)
  end,
  answer = answer.reopen,
  runs = require("orbit.views.runs").open,
  messages = status.show_history,
  model = reporting("model", describe_status),
  status = reporting("status", describe_status),
  index = reporting("index", function(counts)
    return ("Indexed %d files, in %d pieces."):format(counts.files, counts.chunks)
  end),
}

local function names()
  return vim.fn.sort(vim.tbl_keys(subcommands))
end

local function run(name, call)
  if not subcommands[name] then
    return status.complain("Use :Orbit with one of " .. table.concat(names(), ", ") .. ".")
  end
  status.clear_messages()
  subcommands[name](call)
end

local function between(first, last)
  return { start = { line = first, character = 0 }, ["end"] = { line = last, character = 0 } }
end

function M.from_command_line(command)
  local name, text = command.args:match("^(%S*)%s*(.-)%s*$")
  local last = command.range > 0 and command.line2 or command.line1 - 1
  run(name, { text = text, range = between(command.line1 - 1, last), bang = command.bang })
end

--- A selection within one line is sent exactly, so that the model is told of it.
local function selection()
  local mode = vim.fn.mode()
  vim.cmd.normal({ vim.keycode("<Esc>"), bang = true })
  local first, last = vim.fn.line("'<"), vim.fn.line("'>")
  local client = mode == "v" and first == last and server.connect()
  if not client then
    return between(first - 1, last)
  end
  return vim.lsp.util.make_given_range_params(nil, nil, 0, client.offset_encoding).range
end

function M.from_mapping(name)
  local line = vim.fn.line(".") - 1
  run(
    name,
    { text = "", range = vim.fn.mode():match("^[vV\22]") and selection() or between(line, line) }
  )
end

local function words_of_buffer()
  local words = {}
  for _, line in ipairs(vim.api.nvim_buf_get_lines(0, 0, -1, true)) do
    for word in line:gmatch("[%a_][%w_][%w_]+") do
      words[word] = true
    end
  end
  return vim.fn.sort(vim.tbl_keys(words))
end

--- Completes the subcommand, and after it the names in the current buffer.
function M.complete(lead, before_cursor)
  local has_subcommand = before_cursor:match("Or%a*!?%s+%S+%s")
  return vim.tbl_filter(function(word)
    return vim.startswith(word, lead)
  end, has_subcommand and words_of_buffer() or names())
end

return M
