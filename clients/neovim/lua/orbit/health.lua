-- :checkhealth orbit
local M = {}

local DOCTOR_MILLISECONDS = 60000

--- `orbit doctor` with the options that the server is started with, or nil for another command.
local function doctor_command(cmd)
  local command = vim.deepcopy(cmd)
  local at = vim.fn.index(command, "lsp") + 1
  if at == 0 then
    return nil
  end
  command[at] = "doctor"
  return vim.list_extend(command, { "--json" })
end

local function consult_doctor(config, root)
  local command = doctor_command(config.cmd)
  if not command then
    return vim.health.info("`cmd` has no `lsp` argument, so run `orbit doctor` yourself.")
  end
  local settings = require("orbit.options").current.settings
  local chosen = {
    ORBIT_MODEL = settings.model,
    ORBIT_BASE_URL = settings.base_url,
    ORBIT_PROFILE = settings.profile,
  }
  local env = vim.tbl_extend("force", config.cmd_env or {}, chosen)
  local done = vim.system(command, { cwd = root, env = env, text = true }):wait(DOCTOR_MILLISECONDS)
  local is_json, report = pcall(vim.json.decode, done.stdout or "")
  if not (is_json and type(report) == "table" and report.findings) then
    return vim.health.error(
      ("`orbit doctor` ended with %d: %s%s"):format(done.code, done.stdout, done.stderr)
    )
  end
  local reporters = { ok = vim.health.ok, hint = vim.health.warn, fault = vim.health.error }
  for _, finding in ipairs(report.findings) do
    reporters[finding.level](finding.message)
  end
end

--- The server alone knows whether it takes the settings of setup().
local function check_running(client)
  local params = { command = "orbit.status", arguments = { vim.empty_dict() } }
  local reply = client:request_sync("workspace/executeCommand", params, DOCTOR_MILLISECONDS)
  if reply and not reply.err then
    vim.health.ok(("The server is running: Orbit %s."):format(client.server_info.version))
  else
    vim.health.error(reply and reply.err.message or "The server does not answer.")
  end
end

function M.check()
  vim.health.start("The plugin")
  if vim.fn.has("nvim-0.11") == 0 then
    return vim.health.error("Orbit needs Neovim 0.11 or later.")
  elseif vim.fn.has("nvim-0.12") == 0 then
    vim.health.info("Inline completion needs Neovim 0.12.")
  end
  local config = vim.lsp.config.orbit
  if vim.fn.executable(config.cmd[1]) == 0 then
    return vim.health.error(
      ("Cannot run `%s`."):format(config.cmd[1]),
      { "Install Orbit, or set `cmd` in setup().", ":help orbit-install" }
    )
  end
  vim.health.ok(("The server's command is %s."):format(vim.fn.exepath(config.cmd[1])))
  local client = vim.lsp.get_clients({ name = "orbit" })[1]
  if client then
    check_running(client)
  else
    vim.health.info("The server is not running. It starts with the first file, or with :Orbit.")
  end

  local root = require("orbit.roots").current()
  vim.health.start("The model, and the checks of " .. (root or vim.fn.getcwd()))
  consult_doctor(config, root)
end

return M
