-- Buffers that are no file. Neovim has no URI for them, so they are synced here as `untitled:N`.
local M = {}

--- For each buffer that the server has: the client, and the version that was last sent.
local opened = {}

local function uri_of(buffer)
  return "untitled:" .. buffer
end

local function text_of(buffer)
  return table.concat(vim.api.nvim_buf_get_lines(buffer, 0, -1, true), "\n") .. "\n"
end

--- The buffer that an `untitled:` URI names, while that buffer lasts.
function M.buffer_of(uri)
  local buffer = tonumber(uri:match("^untitled:(%d+)$"))
  return opened[buffer] and buffer or nil
end

function M.flush()
  for buffer, document in pairs(opened) do
    local version = vim.api.nvim_buf_get_changedtick(buffer)
    if version ~= document.version then
      document.version = version
      document.client:notify("textDocument/didChange", {
        textDocument = { uri = uri_of(buffer), version = version },
        contentChanges = { { text = text_of(buffer) } },
      })
    end
  end
end

local function follow(buffer)
  vim.api.nvim_buf_attach(buffer, false, {
    on_lines = function()
      vim.schedule(M.flush)
    end,
    on_detach = function()
      local client = opened[buffer].client
      opened[buffer] = nil
      client:notify("textDocument/didClose", { textDocument = { uri = uri_of(buffer) } })
    end,
  })
end

--- Gives the server a buffer, and returns its URI.
function M.open(client, buffer)
  local known, language = opened[buffer], vim.bo[buffer].filetype
  if not known then
    follow(buffer)
  elseif known.client == client and known.language == language then
    return uri_of(buffer)
  else
    known.client:notify("textDocument/didClose", { textDocument = { uri = uri_of(buffer) } })
  end
  local version = vim.api.nvim_buf_get_changedtick(buffer)
  opened[buffer] = { client = client, language = language, version = version }
  client:notify("textDocument/didOpen", {
    textDocument = {
      uri = uri_of(buffer),
      languageId = language,
      version = version,
      text = text_of(buffer),
    },
  })
  return uri_of(buffer)
end

return M
