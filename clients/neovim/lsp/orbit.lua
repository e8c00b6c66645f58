-- Neovim reads this at start-up, so each module is loaded only when it is called.
local function call(module, name)
  return function(...)
    return require("orbit." .. module)[name](...)
  end
end

--- A handler that passes on the parameters alone, with nil for each null.
local function handle(module, name)
  return function(_, params, context)
    params = require("orbit.server").without_nulls(params)
    return require("orbit." .. module)[name](params, vim.lsp.get_client_by_id(context.client_id))
  end
end

local code_actions = {}
for name in ("explain ask edit fix document tests refine refactor search apply"):gmatch("%S+") do
  code_actions["orbit." .. name] = function(command)
    require("orbit.requests")[name](command.arguments[1])
  end
end

---@type vim.lsp.Config
return {
  cmd = { "orbit", "lsp" },
  root_dir = function(buffer, on_dir)
    local roots = require("orbit.roots")
    if roots.is_file(buffer) then
      on_dir(roots.of(buffer))
    end
  end,
  -- One server holds every root, each as a workspace folder.
  reuse_client = function(client)
    return client.name == "orbit" and not client:is_stopped()
  end,
  init_options = { shows = { "answers", "plans", "diffs" }, prompts = true },
  on_init = call("server", "on_init"),
  on_attach = call("server", "on_attach"),
  on_exit = vim.schedule_wrap(call("server", "on_exit")),
  commands = code_actions,
  handlers = {
    ["workspace/applyEdit"] = handle("edits", "apply"),
    ["window/showMessage"] = handle("runs", "on_message"),
    ["window/showMessageRequest"] = handle("question", "ask"),
    ["orbit/run"] = handle("runs", "on_run"),
    ["orbit/text"] = handle("runs", "on_text"),
    ["$/progress"] = function(err, params, context)
      vim.lsp.handlers["$/progress"](err, params, context)
      handle("status", "on_progress")(err, params, context)
    end,
  },
}
