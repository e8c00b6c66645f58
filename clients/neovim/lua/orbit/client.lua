-- The connection to the language server.
local M = {}

function M.complain(message)
  vim.notify("Orbit: " .. message, vim.log.levels.ERROR)
end

--- Runs one of the server's commands, and passes a result that is no error to `on_result`.
function M.execute(client, name, argument, on_result, on_error)
  local params = { command = "orbit." .. name, arguments = { argument } }
  client:request("workspace/executeCommand", params, function(err, result)
    if err then
      M.complain(err.message)
      if on_error then
        on_error()
      end
    elseif on_result then
      on_result(result)
    end
  end)
end

local function is_file(buffer)
  local name = vim.api.nvim_buf_get_name(buffer)
  return vim.bo[buffer].buftype == "" and name ~= "" and not name:match("^%a+://")
end

local function root_of(buffer)
  local root = vim.fs.root(buffer, { "orbit.toml", ".git" })
  if root and root ~= vim.uv.os_homedir() then
    return root
  end
  local here, file = vim.fn.getcwd(), vim.api.nvim_buf_get_name(buffer)
  local inside = here ~= vim.uv.os_homedir() and vim.fs.relpath(here, file)
  return inside and here or vim.fs.dirname(file)
end

--- Neovim attaches only buffers that have a filetype, but the server must see all unsaved text.
local function attach_unsaved(client)
  for _, buffer in ipairs(vim.api.nvim_list_bufs()) do
    local name = vim.api.nvim_buf_get_name(buffer)
    if vim.bo[buffer].modified and is_file(buffer) and vim.fs.relpath(client.root_dir, name) then
      vim.lsp.buf_attach_client(buffer, client.id)
    end
  end
end

--- The client for the current file, started if need be; from any other window, any client.
function M.current()
  local config = vim.lsp.config.orbit
  if vim.fn.executable(config.cmd[1]) == 0 then
    return M.complain(("cannot run `%s`. Install Orbit, or set `cmd` in setup()."):format(config.cmd[1]))
  end
  local client = vim.lsp.get_clients({ name = "orbit" })[1]
  if is_file(0) then
    local id = vim.lsp.start(vim.tbl_extend("force", config, { root_dir = root_of(0) }))
    client = id and vim.lsp.get_client_by_id(id)
  end
  if not client then
    return M.complain("open a file of your project first.")
  end
  vim.wait(5000, function()
    return client.initialized
  end)
  attach_unsaved(client)
  return client
end

-- Neovim checks the version of the first file only, and reports success either way.
local function stale_file(edit)
  for _, change in ipairs(edit.documentChanges or {}) do
    local document = change.textDocument
    if document then
      local buffer = vim.uri_to_bufnr(document.uri)
      local stale = vim.bo[buffer].modified
      if type(document.version) == "number" then
        stale = vim.lsp.util.buf_versions[buffer] ~= document.version
      end
      if stale then
        return vim.uri_to_fname(document.uri)
      end
    end
  end
end

local function apply_edit(_, params, context)
  local client = assert(vim.lsp.get_client_by_id(context.client_id))
  local stale = stale_file(params.edit)
  if stale then
    attach_unsaved(client)
    return { applied = false, failureReason = stale .. " changed just now. Accept again." }
  end
  vim.lsp.util.apply_workspace_edit(params.edit, client.offset_encoding)
  for _, change in ipairs(params.edit.documentChanges or {}) do
    local uri = change.newUri or (change.textDocument and change.textDocument.uri)
    local buffer = uri and vim.uri_to_bufnr(uri)
    if buffer and vim.api.nvim_buf_is_loaded(buffer) then
      -- The server must see these unsaved buffers, and the user must find them in :ls.
      vim.bo[buffer].buflisted = true
      vim.lsp.buf_attach_client(buffer, client.id)
    end
  end
  return { applied = true }
end

local function show_progress(err, params, context)
  vim.lsp.handlers["$/progress"](err, params, context)
  local value = params.value
  if value.kind == "report" and vim.api.nvim_get_mode().mode == "n" then
    local share = value.percentage and (" %d%%"):format(value.percentage) or ""
    local text = vim.fn.strcharpart("Orbit: " .. value.message, 0, vim.v.echospace - 6) .. share
    vim.api.nvim_echo({ { text } }, false, {})
  end
end

-- Neovim asks for code actions only on demand. Asking as the cursor rests has the model read ahead.
local function prewarm_on_rest(client, buffer)
  local timer = assert(vim.uv.new_timer())
  local function ask()
    if vim.api.nvim_get_current_buf() == buffer and not client:is_stopped() then
      local params = vim.lsp.util.make_range_params(0, client.offset_encoding)
      params.context = { diagnostics = {}, triggerKind = 2 }
      client:request("textDocument/codeAction", params, function() end, buffer)
    end
  end
  local group = vim.api.nvim_create_augroup("orbit." .. buffer, {})
  vim.api.nvim_create_autocmd({ "BufEnter", "CursorMoved", "InsertLeave" }, {
    group = group,
    buffer = buffer,
    callback = function()
      timer:start(150, 0, vim.schedule_wrap(ask))
    end,
  })
  vim.api.nvim_create_autocmd("BufWipeout", {
    group = group,
    buffer = buffer,
    callback = function()
      timer:close()
    end,
  })
end

function M.config()
  local function panel(name)
    return function(_, params, context)
      require("orbit.panel")[name](vim.lsp.get_client_by_id(context.client_id), params)
    end
  end
  return {
    cmd = { "orbit", "lsp" },
    root_dir = function(buffer, on_dir)
      if is_file(buffer) then
        on_dir(root_of(buffer))
      end
    end,
    init_options = { reviews = true, prompts = true },
    on_attach = prewarm_on_rest,
    handlers = {
      ["workspace/applyEdit"] = apply_edit,
      ["$/progress"] = show_progress,
      ["orbit/text"] = panel("on_text"),
      ["orbit/result"] = panel("on_result"),
    },
    commands = {
      ["orbit.edit"] = function(command, context)
        local client = vim.lsp.get_client_by_id(context.client_id)
        require("orbit.commands").instructed(client, "edit", command.arguments[1], "")
      end,
    },
  }
end

return M
