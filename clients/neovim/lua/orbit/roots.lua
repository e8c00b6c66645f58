-- Which buffers are files, and which project each belongs to.
local M = {}

function M.is_file(buffer)
  local name = vim.api.nvim_buf_get_name(buffer)
  return vim.bo[buffer].buftype == "" and name ~= "" and not name:match("^%a[%w+.-]*://")
end

--- The buffer for any URI of the server's, named as `:edit` would. Nil for an unnamed one that is gone.
function M.buffer_of(uri)
  if vim.startswith(uri, "file:") then
    return vim.fn.bufadd(vim.fn.fnamemodify(vim.uri_to_fname(uri), ":."))
  end
  return require("orbit.untitled").buffer_of(uri)
end

--- The home folder is no project, even if a repository of dotfiles lives there.
local function unless_home(folder)
  return folder ~= vim.uv.os_homedir() and folder or nil
end

local function marked_around(path)
  local marker = vim.fs.find({ "orbit.toml", ".git" }, { path = path, upward = true })[1]
  return marker and unless_home(vim.fs.dirname(marker))
end

--- The root of a file's project.
function M.of(buffer)
  local file, here = vim.api.nvim_buf_get_name(buffer), unless_home(vim.fn.getcwd())
  return marked_around(file)
    or (here and vim.fs.relpath(here, file) and here)
    or vim.fs.dirname(file)
end

--- The project that the user means, from any window. Nil in the home folder with no file open.
function M.current()
  if vim.b.orbit_root then
    return vim.b.orbit_root
  end
  for _, buffer in ipairs({ 0, vim.fn.winbufnr(vim.fn.winnr("#")) }) do
    if buffer >= 0 and M.is_file(buffer) then
      return M.of(buffer)
    end
  end
  return marked_around(vim.fn.getcwd()) or unless_home(vim.fn.getcwd())
end

return M
