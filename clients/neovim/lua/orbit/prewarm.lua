-- Neovim asks for code actions only on demand. Asking as the cursor rests has the model read ahead.
local M = {}

local REST_MILLISECONDS = 150
local timer = assert(vim.uv.new_timer())

function M.attach(client, buffer)
  local function ask()
    if vim.api.nvim_get_current_buf() == buffer and vim.lsp.buf_is_attached(buffer, client.id) then
      local params = vim.lsp.util.make_range_params(0, client.offset_encoding)
      params.context =
        { diagnostics = {}, triggerKind = vim.lsp.protocol.CodeActionTriggerKind.Automatic }
      client:request("textDocument/codeAction", params, function() end, buffer)
    end
  end
  vim.api.nvim_create_autocmd({ "BufEnter", "CursorMoved", "InsertLeave" }, {
    group = vim.api.nvim_create_augroup("orbit.prewarm." .. buffer, {}),
    buffer = buffer,
    callback = function()
      timer:start(REST_MILLISECONDS, 0, vim.schedule_wrap(ask))
    end,
  })
end

return M
