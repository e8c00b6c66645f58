-- The connection to the language server.
local M = {}

function M.complain(message)
  vim.notify("Orbit: " .. message, vim.log.levels.ERROR)
end

--- Runs one of the server's commands, and passes a result that is no error to `on_result`.
function M.execute(client, name, argument, on_result)
  local params = { command = "orbit." .. name, arguments = { argument } }
  client:request("workspace/executeCommand", params, function(err, result)
    if err then
      M.complain(err.message)
    elseif on_result then
      on_result(result)
    end
  end)
end

--- The client of the current buffer; from a window of ours or a file list, any client.
function M.current()
  local client = vim.lsp.get_clients({ name = "orbit", bufnr = 0 })[1]
    or vim.lsp.get_clients({ name = "orbit" })[1]
  local program = vim.lsp.config.orbit.cmd[1]
  if not client and vim.fn.executable(program) == 0 then
    M.complain(("cannot run `%s`. Install Orbit, or set `cmd` in setup()."):format(program))
  elseif not client then
    M.complain("the server is not running yet. Open a file of your project.")
  end
  return client
end

-- Neovim checks the version of the first file only, and reports success either way.
local function stale_file(edit)
  for _, change in ipairs(edit.documentChanges or {}) do
    local document = change.textDocument
    if document and type(document.version) == "number" then
      if vim.lsp.util.buf_versions[vim.uri_to_bufnr(document.uri)] ~= document.version then
        return vim.uri_to_fname(document.uri)
      end
    end
  end
end

local function apply_edit(_, params, context)
  local client = assert(vim.lsp.get_client_by_id(context.client_id))
  local stale = stale_file(params.edit)
  if stale then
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

local function root_dir(buffer, on_dir)
  local file = vim.api.nvim_buf_get_name(buffer)
  if vim.bo[buffer].buftype ~= "" or file == "" or file:match("^%a+://") then
    return
  end
  local root = vim.fs.root(buffer, { "orbit.toml", ".git" })
  if not root or root == vim.uv.os_homedir() then
    local here = vim.fn.getcwd()
    local inside = here ~= vim.uv.os_homedir() and vim.fs.relpath(here, file)
    root = inside and here or vim.fs.dirname(file)
  end
  on_dir(root)
end

function M.config()
  local function panel(name)
    return function(_, params, context)
      require("orbit.panel")[name](vim.lsp.get_client_by_id(context.client_id), params)
    end
  end
  return {
    cmd = { "orbit", "lsp" },
    root_dir = root_dir,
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
