-- The one window in which answers, plans and diffs appear. It never takes the focus.
local connection = require("orbit.client")

local M = {}

--- What the window shows: { client, id, kind, buffer, uri }.
local shown
--- Proposals that arrived while another was still waiting for its verdict.
local waiting = {}
local dismissed = {}

local HINTS = {
  answer = "q close",
  plan = "edit freely, then <CR> follow it, q drop it",
  diff = "<CR> accept, r refine, q reject (unchecked)",
}
local FILETYPES = { answer = "markdown", plan = "toml", diff = "diff" }

local function is_open()
  return shown and vim.api.nvim_buf_is_loaded(shown.buffer)
end

local function write(text)
  local buffer = shown.buffer
  vim.bo[buffer].modifiable = true
  vim.api.nvim_buf_set_lines(buffer, 0, -1, false, vim.split(vim.trim(text), "\r?\n"))
  vim.bo[buffer].modifiable = shown.kind == "plan"
end

local function close()
  if is_open() then
    vim.api.nvim_buf_delete(shown.buffer, { force = true })
  end
  shown = nil
end

local function open(client, id, kind, uri)
  close()
  local buffer = vim.api.nvim_create_buf(false, true)
  shown = { client = client, id = id, kind = kind, buffer = buffer, uri = uri, text = "" }
  vim.api.nvim_buf_set_name(buffer, ("orbit://%s/%s"):format(kind, id))
  vim.bo[buffer].bufhidden = "wipe"
  vim.bo[buffer].filetype = FILETYPES[kind]
  local side = vim.o.columns >= 160 and "right" or "below"
  local window = vim.api.nvim_open_win(buffer, false, { split = side, win = -1 })
  vim.wo[window].winbar = ("Orbit %s: %s"):format(kind, HINTS[kind])
  vim.wo[window].linebreak = kind == "answer"
  local keys = { q = M.reject, ["<CR>"] = kind ~= "answer" and M.accept or nil }
  keys.r = kind == "diff" and "<Cmd>Orbit refine<CR>" or nil
  for key, action in pairs(keys) do
    vim.keymap.set("n", key, action, { buffer = buffer, nowait = true })
  end
end

local function show_next()
  close()
  local item = table.remove(waiting, 1)
  if item then
    M.on_result(item.client, item.result)
  end
end

local function awaits_verdict()
  return is_open() and shown.kind ~= "answer"
end

function M.on_text(client, params)
  if awaits_verdict() or dismissed[params.id] then
    return
  end
  if not is_open() or shown.id ~= params.id then
    open(client, params.id, "answer")
  end
  shown.text = shown.text .. params.text
  write(shown.text)
end

function M.on_result(client, result)
  if result.status == "cancelled" or dismissed[result.id] then
    return vim.notify("Orbit: cancelled")
  end
  if awaits_verdict() and not shown.refining then
    table.insert(waiting, { client = client, result = result })
    return vim.notify("Orbit: another result is waiting behind this one")
  end
  local function has(field)
    return type(result[field]) == "string"
  end
  local kind = has("diff") and "diff" or has("plan") and "plan" or "answer"
  if not is_open() or shown.id ~= result.id then
    open(client, result.id, kind, result.uri)
  end
  write(result[kind])
  vim.notify(kind == "answer" and "Orbit: done" or "Orbit: :Orbit accept, or :Orbit reject")
end

function M.accept()
  if not awaits_verdict() then
    return connection.complain("there is nothing to accept.")
  end
  local accepted = shown
  if shown.kind == "plan" then
    local plan = table.concat(vim.api.nvim_buf_get_lines(shown.buffer, 0, -1, false), "\n")
    return connection.execute(shown.client, "refactor", { uri = shown.uri, plan = plan }, function()
      accepted.refining = true -- The plan stays, to be mended, until its diff arrives.
    end)
  end
  connection.execute(shown.client, "apply", { uri = shown.uri, id = shown.id }, function(result)
    if shown == accepted then
      show_next()
    end
    vim.notify(("Orbit: changed %d file(s), not saved yet"):format(#result.files))
  end)
end

function M.reject()
  if is_open() and shown.kind == "answer" then
    dismissed[shown.id] = true
    connection.execute(shown.client, "cancel", { id = shown.id })
  end
  show_next()
end

--- The diff on show, if any, which the next result is to replace.
function M.to_refine()
  if awaits_verdict() and shown.kind == "diff" then
    shown.refining = true
    return shown.client, { uri = shown.uri, id = shown.id }
  end
end

return M
