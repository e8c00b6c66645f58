-- The public functions. See `:help orbit`.
local M = {}

--- Optional. Each call replaces the options of the last, and reaches a running server.
---@param options? orbit.Options
function M.setup(options)
  options = options or {}
  require("orbit.options").set(options)
  if options.cmd then
    vim.lsp.config("orbit", { cmd = options.cmd })
    if vim.lsp.is_enabled and vim.lsp.is_enabled("orbit") then
      vim.lsp.enable("orbit") -- For the files that were opened while there was no command.
    end
  end
  for _, client in ipairs(vim.lsp.get_clients({ name = "orbit" })) do
    require("orbit.server").configure(client)
  end
end

--- What Orbit is doing and what waits for review, or "". Each `%` is doubled for a status line.
---@return string
function M.statusline()
  return (require("orbit.status").summary():gsub("%%", "%%%%"))
end

--- Accepts the inline completion on show, and says whether there was one.
---@return boolean
function M.complete()
  return require("orbit.completion").accept()
end

return M
