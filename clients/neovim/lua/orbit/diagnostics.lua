-- What the other language servers and linters report, in the form that a fix takes.
local M = {}

local function within(buffer, range)
  local first, last = range.start.line, range["end"].line
  if last > first and range["end"].character == 0 then
    last = last - 1
  end
  return vim.tbl_filter(function(item)
    return item.lnum <= last and first <= item.end_lnum
  end, vim.diagnostic.get(buffer))
end

local function for_server(items)
  table.sort(items, function(a, b)
    return a.severity < b.severity
  end)
  return vim.tbl_map(function(item)
    local at = { line = item.lnum, character = 0 }
    local range = { start = at, ["end"] = at }
    return { range = range, message = item.message, severity = item.severity, source = item.source }
  end, items)
end

--- Those on the given lines, or else every error and warning: the server keeps the ones that lie
--- inside the code it fixes.
function M.near(buffer, range)
  local items = within(buffer, range)
  if #items == 0 then
    items = vim.diagnostic.get(buffer, { severity = { min = vim.diagnostic.severity.WARN } })
  end
  return for_server(items)
end

--- Neovim's code action menu tells a server only of its own diagnostics.
function M.share_with(client)
  local request = client.request
  function client.request(self, method, params, handler, buffer)
    if method == "textDocument/codeAction" and params.context then
      local diagnostics = for_server(within(buffer or 0, params.range))
      params = vim.deepcopy(params)
      params.context.diagnostics = diagnostics
    end
    return request(self, method, params, handler, buffer)
  end
end

return M
