-- Whether the user is waiting for Orbit. Only then may anything take the focus unasked.
local M = {}

local is_waiting = false

vim.on_key(function(_, typed)
  if is_waiting and typed ~= "" then
    local key = vim.fn.keytrans(typed)
    is_waiting = key == "<MouseMove>" or key == "<FocusGained>" or key == "<FocusLost>"
  end
end, vim.api.nvim_create_namespace("orbit.attention"))

--- The user has asked for something, and counts as waiting until the next key.
function M.expect()
  is_waiting = true
end

function M.is_waiting()
  return is_waiting and vim.fn.mode(1) == "n" and vim.fn.getcmdwintype() == ""
end

return M
