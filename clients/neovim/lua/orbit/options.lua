-- The options given to setup(). See `:help orbit-setup`.
local M = {}

---@class orbit.Options
---@field cmd? string[] The command that starts the server.
---@field settings? table Orbit's own settings, as in config.toml.
---@field completion? boolean Whether to show inline completions.
---@field auto_open? boolean Whether a proposal opens by itself for a user who is waiting.
---@field progress? boolean Whether the corner shows progress, and what waits for review.
---@field notify? fun(text: string, level: integer) Shows messages in place of the corner.

local DEFAULTS = { settings = {}, completion = true, auto_open = true, progress = true }
local TYPES = {
  cmd = "table",
  settings = "table",
  completion = "boolean",
  auto_open = "boolean",
  progress = "boolean",
  notify = "callable",
}

---@type orbit.Options
M.current = DEFAULTS

---@param options orbit.Options
function M.set(options)
  for name, value in pairs(options) do
    if not TYPES[name] then
      error(("Orbit has no option `%s`. The server's keys go under `settings`."):format(name), 0)
    end
    vim.validate(name, value, TYPES[name])
  end
  M.current = vim.tbl_extend("force", DEFAULTS, options)
end

return M
