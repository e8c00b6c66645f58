-- Inline completion, through the support that Neovim has from 0.12.
local options = require("orbit.options")

local M = {}

local METHOD = "textDocument/inlineCompletion"
local inline = vim.fn.has("nvim-0.12") == 1 and vim.lsp.inline_completion

--- Neovim lets a request run on after the next key, and would show its reply in the wrong place.
local function cancel_pending(client)
  for id, request in pairs(client.requests) do
    if request.method == METHOD and request.type == "pending" then
      client:cancel_request(id)
    end
  end
end

function M.attach(client, buffer)
  if not (inline and options.current.completion and client:supports_method(METHOD)) then
    return
  end
  inline.enable(true, { bufnr = buffer })
  vim.api.nvim_create_autocmd("CursorMovedI", {
    group = vim.api.nvim_create_augroup("orbit.completion." .. buffer, {}),
    buffer = buffer,
    callback = function()
      cancel_pending(client)
    end,
  })
end

function M.configure(client)
  if inline then
    inline.enable(options.current.completion, { client_id = client.id })
    for buffer in pairs(client.attached_buffers) do
      M.attach(client, buffer)
    end
  end
end

--- Neovim keeps an item on show while the user types on, but would insert it where it was asked
--- for. This leaves the part that is still to come, or nothing if the typing went another way.
local function still_to_come(item)
  local client = vim.lsp.get_client_by_id(item.client_id)
  if not (client and client.name == "orbit" and item.range) then
    return item
  end
  local row, column = item.range:to_extmark()
  local cursor = vim.api.nvim_win_get_cursor(0)
  local typed = vim.api.nvim_get_current_line():sub(column + 1, cursor[2])
  if cursor[1] - 1 == row and cursor[2] >= column and vim.startswith(item.insert_text, typed) then
    return vim.tbl_extend(
      "force",
      item,
      { insert_text = item.insert_text:sub(#typed + 1), range = false }
    )
  end
end

function M.accept()
  return inline and inline.get({ on_accept = still_to_come }) or false
end

return M
