-- The highlight groups. Being defaults, they give way to the user's and survive a new colour scheme.
local LINKS = {
  OrbitPassed = "DiagnosticOk",
  OrbitFailed = "DiagnosticError",
  OrbitUnchecked = "DiagnosticWarn",
  OrbitTitle = "Title",
  OrbitKey = "Special",
  OrbitHint = "Comment",
  OrbitLink = "Underlined",
}

for name, link in pairs(LINKS) do
  vim.api.nvim_set_hl(0, name, { link = link, default = true })
end

local M = {}

function M.of_verdict(verdict)
  return ({ passed = "OrbitPassed", failed = "OrbitFailed" })[verdict] or "OrbitUnchecked"
end

return M
