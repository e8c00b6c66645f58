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
  diff = "<CR> accept, r refine, q reject",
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

local function awaits_answer()
  return is_open() and shown.kind ~= "answer"
end

function M.on_text(client, params)
  if shown and shown.id == params.id and not is_open() then
    dismissed[params.id] = true
  end
  if awaits_answer() or dismissed[params.id] then
    return
  end
  if not is_open() or shown.id ~= params.id then
    open(client, params.id, "answer")
  end
  shown.text = shown.text .. params.text
  write(shown.text)
end

--- What the check said of a diff, as comment lines to stand above it.
local function verdict_of(result)
  local check = type(result.check) == "table" and result.check
  local text = check and vim.trim(check.summary .. "\n" .. check.card) or "Still being checked."
  return "# " .. text:gsub("\n", "\n# ") .. "\n"
end

--- A diff comes again with its verdict, or is replaced by the next round's.
function M.on_result(client, result)
  local is_shown = is_open() and shown.id == result.id
  if result.status == "cancelled" and not (is_shown and type(result.diff) == "string") then
    return vim.notify("Orbit: cancelled")
  elseif result.applied then
    return result.verdict ~= "failed" and vim.notify("Orbit: " .. result.check.summary)
  elseif dismissed[result.id] then
    return
  elseif awaits_answer() and not is_shown and shown.successor ~= result.id then
    waiting = vim.tbl_filter(function(item)
      return item.result.id ~= result.id
    end, waiting)
    table.insert(waiting, { client = client, result = result })
    return vim.notify("Orbit: another result is waiting behind this one")
  end
  local function has(field)
    return type(result[field]) == "string"
  end
  local kind = has("diff") and "diff" or has("plan") and "plan" or "answer"
  if not is_shown then
    open(client, result.id, kind, result.uri)
  end
  shown.running, shown.failed = result.status == "running", result.verdict == "failed"
  write((kind == "diff" and verdict_of(result) or "") .. result[kind])
  if not shown.failed then
    vim.notify(kind == "answer" and "Orbit: done" or "Orbit: :Orbit accept, or :Orbit reject")
  end
end

--- Starts a run whose result is to take the place of what is shown. If it fails, that stays.
local function continue_with(name, argument)
  local item = shown
  if item.successor then
    connection.execute(item.client, "cancel", { id = item.successor })
  end
  if item.running then
    dismissed[item.id] = true
    connection.execute(item.client, "cancel", { id = item.id })
  end
  argument.uri = item.uri
  connection.execute(item.client, name, argument, function(run)
    item.successor = run.id
  end)
end

function M.accept()
  if not awaits_answer() then
    return connection.complain("there is nothing to accept.")
  end
  local item = shown
  if item.sent or (item.failed and vim.fn.confirm("It failed its check. Apply it anyway?", "&Yes\n&No", 2) ~= 1) then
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
  connection.execute(item.client, "apply", { uri = item.uri, id = item.id, force = item.failed }, function(result)
    if shown == item then
      show_next()
    end
    vim.notify(("Orbit: changed %d file(s), not saved yet"):format(#result.files))
  end, release)
end

function M.reject()
  local running = is_open() and (shown.successor or (shown.kind == "answer" or shown.running) and shown.id)
  if running then
    dismissed[running] = true
    connection.execute(shown.client, "cancel", { id = running })
  end
  show_next()
end

--- Refines the diff on show. False if there is none.
function M.refine(instruction)
  if not awaits_answer() or shown.kind ~= "diff" then
    return false
  end
  continue_with("refine", { id = shown.id, instruction = instruction })
  return true
end

return M
