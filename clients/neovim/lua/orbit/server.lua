-- The connection to the language server.
local options = require("orbit.options")
local roots = require("orbit.roots")
local status = require("orbit.status")

local M = {}

local START_MILLISECONDS = 20000
local STOPPED = "The server stopped. See :checkhealth orbit."

--- The commands that have no reply yet. Neovim never calls back for those of a server that dies.
local unanswered = {}

--- Runs one of the server's commands. An error goes to `on_error`, or else to the user.
---@param on_result? fun(result: table)
---@param on_error? fun(message: string)
function M.execute(name, argument, on_result, on_error)
  on_error = on_error or status.complain
  local client, fault = M.connect()
  if not client then
    return on_error(fault)
  end
  local params =
    { command = "orbit." .. name, arguments = { next(argument) and argument or vim.empty_dict() } }
  local command = { client_id = client.id, on_error = on_error }
  unanswered[command] = true
  client:request("workspace/executeCommand", params, function(err, result)
    unanswered[command] = nil
    if err then
      on_error(err.message)
    elseif on_result then
      on_result(M.without_nulls(result))
    end
  end)
end

local function add_folder(client, root)
  local folder = { uri = vim.uri_from_fname(root), name = root }
  client.workspace_folders = client.workspace_folders or {}
  for _, known in ipairs(client.workspace_folders) do
    if known.uri == folder.uri then
      return
    end
  end
  table.insert(client.workspace_folders, folder)
  client:notify(
    "workspace/didChangeWorkspaceFolders",
    { event = { added = { folder }, removed = {} } }
  )
end

--- Gives the server all unsaved text, now. Neovim attaches only buffers that have a filetype, and
--- holds changes back for a while.
function M.send_text(client)
  for _, buffer in ipairs(vim.api.nvim_list_bufs()) do
    local matters = vim.bo[buffer].modified or buffer == vim.api.nvim_get_current_buf()
    if matters and roots.is_file(buffer) and not vim.lsp.buf_is_attached(buffer, client.id) then
      vim.lsp.buf_attach_client(buffer, client.id)
    end
  end
  require("orbit.untitled").flush()
  client:notify("$/setTrace", { value = "off" }) -- Any message sends the held changes first.
end

--- The client, started if need be and told of the current project; or nil and the reason.
---@return vim.lsp.Client?, string?
function M.connect()
  local config, root = vim.lsp.config.orbit, roots.current()
  if type(config.cmd) == "table" and vim.fn.executable(config.cmd[1]) == 0 then
    return nil, ("Cannot run `%s`. See :help orbit-install."):format(config.cmd[1])
  end
  config = vim.deepcopy(config)
  config.root_dir = root
  local id = vim.lsp.start(config, { attach = false, reuse_client = config.reuse_client })
  local client = id and vim.lsp.get_client_by_id(id)
  if client and not client.initialized then
    vim.wait(START_MILLISECONDS, function()
      return client.initialized or client:is_stopped()
    end, 10)
  end
  if not (client and client.initialized) then
    return nil, "The server did not start. See :checkhealth orbit."
  end
  if root then
    add_folder(client, root)
  end
  M.send_text(client)
  return client
end

function M.configure(client)
  local settings = options.current.settings
  client:notify("orbit/configure", { settings = next(settings) and settings or vim.empty_dict() })
  require("orbit.completion").configure(client)
end

function M.on_init(client)
  M.configure(client)
  require("orbit.diagnostics").share_with(client)
end

function M.on_attach(client, buffer)
  add_folder(client, roots.of(buffer))
  require("orbit.completion").attach(client, buffer)
  require("orbit.prewarm").attach(client, buffer)
end

function M.on_exit(_, _, client_id)
  if vim.v.exiting ~= vim.NIL then
    return
  end
  status.clear_progress()
  require("orbit.question").abandon()
  require("orbit.runs").abandon(STOPPED)
  for _, command in ipairs(vim.tbl_keys(unanswered)) do
    if command.client_id == client_id then
      unanswered[command] = nil
      command.on_error(STOPPED)
    end
  end
end

--- JSON's null arrives as `vim.NIL`, which is truthy.
function M.without_nulls(value)
  if type(value) == "table" then
    for key, item in pairs(value) do
      value[key] = M.without_nulls(item)
    end
  elseif value == vim.NIL then
    return nil
  end
  return value
end

return M
