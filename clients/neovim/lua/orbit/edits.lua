-- Applies the server's edits: to current text only, and as one undo step in each buffer.
local untitled = require("orbit.untitled")

local M = {}

--- The reason given for an edit that typing overtook. The server merges again and resends.
local STALE = "stale"

local function buffer_of(uri)
  return require("orbit.roots").buffer_of(uri) or error("its buffer is gone.", 0)
end

--- Neovim checks the version of the first file only, and reports success either way.
local function is_stale(document)
  local buffer = buffer_of(document.uri)
  if not document.version then
    return vim.bo[buffer].modified
  elseif untitled.buffer_of(document.uri) then
    return vim.api.nvim_buf_get_changedtick(buffer) ~= document.version
  end
  return vim.lsp.util.buf_versions[buffer] ~= document.version
end

--- Setting 'undolevels' closes the undo step that is open.
local function break_undo(buffer)
  vim.api.nvim_buf_call(buffer, function()
    vim.cmd("let &l:undolevels = &l:undolevels")
  end)
end

local function edit_text(client, change)
  local buffer = buffer_of(change.textDocument.uri)
  break_undo(buffer)
  vim.lsp.util.apply_text_edits(change.edits, buffer, client.offset_encoding)
  break_undo(buffer)
  if buffer == vim.api.nvim_get_current_buf() and vim.fn.mode():match("^[iR]") then
    vim.api.nvim_feedkeys(vim.keycode("<C-g>u"), "ni", false) -- Insert mode keeps a step of its own.
  end
  if vim.startswith(change.textDocument.uri, "file:") then
    vim.bo[buffer].buflisted = true
    vim.lsp.buf_attach_client(buffer, client.id)
  end
end

--- A new file is an unsaved buffer, whose folder is made when it is saved.
local function create(client, change)
  local buffer = buffer_of(change.uri)
  vim.fn.bufload(buffer)
  vim.bo[buffer].buflisted = true
  vim.lsp.buf_attach_client(buffer, client.id)
  vim.api.nvim_create_autocmd("BufWritePre", {
    buffer = buffer,
    once = true,
    callback = function(event)
      vim.fn.mkdir(vim.fs.dirname(event.match), "p")
    end,
  })
end

local function apply_all(client, changes)
  for _, change in ipairs(changes) do
    local document = change.textDocument
    if document and is_stale(document) then
      error(STALE, 0)
    elseif document then
      local buffer = buffer_of(document.uri)
      if not document.version and vim.api.nvim_buf_is_loaded(buffer) then
        vim.cmd("checktime " .. buffer) -- The edit is for the text on the disk.
      end
      vim.fn.bufload(buffer)
      if not vim.bo[buffer].modifiable then
        error(vim.fn.bufname(buffer) .. " is not modifiable.", 0)
      end
    end
  end
  for _, change in ipairs(changes) do
    if change.textDocument then
      edit_text(client, change)
    elseif change.kind == "create" then
      create(client, change)
    else
      if change.kind == "delete" then
        change.options = { ignoreIfNotExists = true } -- It may never have been saved.
      end
      vim.lsp.util.apply_workspace_edit({ documentChanges = { change } }, client.offset_encoding)
    end
  end
end

--- Answers `workspace/applyEdit`.
function M.apply(params, client)
  local applied, reason = pcall(apply_all, client, params.edit.documentChanges or {})
  require("orbit.server").send_text(client) -- Before the reply, on which the server reads it.
  return { applied = applied, failureReason = reason }
end

return M
