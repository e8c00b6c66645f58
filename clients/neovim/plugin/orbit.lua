if vim.g.loaded_orbit then
  return
end
vim.g.loaded_orbit = true

if vim.fn.has("nvim-0.11") == 0 then
  vim.notify("Orbit needs Neovim 0.11 or later.", vim.log.levels.ERROR)
  return
end

vim.api.nvim_create_user_command("Orbit", function(command)
  require("orbit.commands").from_command_line(command)
end, {
  nargs = "*",
  range = true,
  bang = true,
  desc = "Ask Orbit to explain, fix, edit or refactor",
  complete = function(lead, line, column)
    return require("orbit.commands").complete(lead, line:sub(1, column))
  end,
})

local mapped = "explain ask edit fix document tests refine refactor search hunt resume "
  .. "review accept reject undo cancel answer runs"
for name in mapped:gmatch("%S+") do
  vim.keymap.set({ "n", "x" }, ("<Plug>(orbit-%s)"):format(name), function()
    require("orbit.commands").from_mapping(name)
  end, { desc = "Orbit " .. name })
end

vim.keymap.set("i", "<Plug>(orbit-complete)", function()
  require("orbit.completion").accept()
end, { desc = "Accept Orbit's completion" })

vim.lsp.enable("orbit")
