-- The one window in which answers, plans and diffs appear. It never takes the focus.
local connection = require("orbit.client")

local M = {}

--- The latest answer, plan or diff. A plan or diff outlives its window, until it is answered.
local shown
--- Results that arrived while another was still waiting for the user.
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
  vim.bo[buffer].bufhidden = kind == "answer" and "wipe" or "hide"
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
  if shown and shown.id == params.id and not is_open() then
    dismissed[params.id] = true
  end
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
  if result.status == "cancelled" then
    return vim.notify("Orbit: cancelled")
  elseif dismissed[result.id] then
    return
  elseif awaits_verdict() and shown.successor ~= result.id then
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

--- Starts a run whose result is to take the place of what is shown. If it fails, that stays.
local function continue_with(name, argument)
  local item = shown
  if item.successor then
    connection.execute(item.client, "cancel", { id = item.successor })
  end
  argument.uri = item.uri
  connection.execute(item.client, name, argument, function(run)
    item.successor = run.id
  end)
end

function M.accept()
  if not awaits_verdict() then
    return connection.complain("there is nothing to accept.")
  end
  local item = shown
  if item.sent then
    return
  end
  item.sent = true
  local function release()
    item.sent = false
  end
  if item.kind == "plan" then
    local lines = vim.api.nvim_buf_get_lines(item.buffer, 0, -1, false)
    continue_with("refactor", { plan = table.concat(lines, "\n") })
    return vim.defer_fn(release, 1000)
  end
  connection.execute(item.client, "apply", { uri = item.uri, id = item.id }, function(result)
    if shown == item then
      show_next()
    end
    vim.notify(("Orbit: changed %d file(s), not saved yet"):format(#result.files))
  end, release)
end

function M.reject()
  local running = is_open() and (shown.kind == "answer" and shown.id or shown.successor)
  if running then
    dismissed[running] = true
    connection.execute(shown.client, "cancel", { id = running })
  end
  show_next()
end

--- Refines the diff on show. False if there is none.
function M.refine(instruction)
  if not awaits_verdict() or shown.kind ~= "diff" then
    return false
  end
  continue_with("refine", { id = shown.id, instruction = instruction })
  return true
end

return M
