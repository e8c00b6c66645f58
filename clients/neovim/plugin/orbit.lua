if vim.g.loaded_orbit then
  return
end
vim.g.loaded_orbit = true

if vim.fn.has("nvim-0.11") == 0 then
  vim.notify("Orbit needs Neovim 0.11 or later.", vim.log.levels.ERROR)
  return
end

vim.api.nvim_create_user_command("Orbit", function(command)
  require("orbit.commands").run(command)
end, {
  nargs = "*",
  range = true,
  bang = true,
  desc = "Ask Orbit to explain, fix, edit or refactor",
  complete = function(lead, line)
    return require("orbit.commands").complete(lead, line)
  end,
})

vim.lsp.enable("orbit")
