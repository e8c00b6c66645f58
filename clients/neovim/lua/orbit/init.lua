local M = {}

--- Optional. The model is passed in the environment: a repository can carry editor settings,
--- so the server does not trust those with it.
---@param options? { cmd?: string[], model?: string, base_url?: string, profile?: string }
function M.setup(options)
  options = options or {}
  vim.lsp.config("orbit", {
    cmd = options.cmd,
    cmd_env = {
      ORBIT_MODEL = options.model,
      ORBIT_BASE_URL = options.base_url,
      ORBIT_PROFILE = options.profile,
    },
  })
end

return M
