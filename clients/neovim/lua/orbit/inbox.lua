-- The queue of proposals, plans and questions. One is on show at a time, and none is dropped
-- until the user has answered it.
local attention = require("orbit.attention")
local options = require("orbit.options")
local runs = require("orbit.runs")
local status = require("orbit.status")

local M = {}

---@class orbit.Item
---@field id? string The id of its run.
---@field noun string
---@field open fun(self: orbit.Item) Shows it, or goes to where it is on show.
---@field close fun(self: orbit.Item)
---@field discard? fun(self: orbit.Item) Frees what it keeps while out of sight.
---@field accept fun(self: orbit.Item, force?: boolean)
---@field reject fun(self: orbit.Item)
---@field successor? string|true The run that carries it on, or true while the server is asked.

---@type orbit.Item[]
local items = {}
---@type orbit.Item?
local shown

--- Those that are out of sight and wait for the user.
function M.waiting()
  return vim.tbl_filter(function(item)
    return item ~= shown and not item.successor
  end, items)
end

local function announce()
  local waiting = M.waiting()
  local count = #waiting == 1 and ("A %s waits"):format(waiting[1].noun)
    or #waiting .. " results wait"
  status.set_waiting(#waiting > 0 and count .. ": :Orbit review" or nil)
end

function M.find(id)
  return vim.iter(items):find(function(item)
    return item.id == id
  end)
end

--- The item on show, or else the oldest.
function M.current()
  return shown or M.waiting()[1]
end

function M.hide(item)
  if shown == item then
    shown = nil
    item:close()
  end
  announce()
end

function M.show(item)
  if shown and shown ~= item then
    M.hide(shown)
  end
  if not vim.list_contains(items, item) then
    table.insert(items, item)
  end
  shown = item
  announce()
  item:open()
end

function M.add(item)
  table.insert(items, item)
  if attention.is_waiting() and options.current.auto_open and not shown then
    return M.show(item)
  end
  announce()
end

local function unlist(item)
  items = vim.tbl_filter(function(other)
    return other ~= item
  end, items)
end

function M.remove(item)
  unlist(item)
  M.hide(item)
  if item.discard then
    item:discard()
  end
end

--- Goes to the current item, or from there to the next.
function M.review()
  local item = M.current()
  if item and item == shown and vim.b.orbit_item == item.id and M.waiting()[1] then
    unlist(item)
    table.insert(items, item)
    item = M.waiting()[1]
  end
  if not item then
    return status.say("Nothing waits for review.")
  end
  M.show(item)
end

--- Takes an item out of sight while the server works on it.
function M.set_aside(item)
  item.successor = true
  M.hide(item)
end

function M.put_back(item)
  item.successor = nil
  announce()
end

--- Starts the run that carries an item on. The item comes back if that run proposes nothing.
function M.continue(item, name, argument)
  M.set_aside(item)
  runs.start(name, argument, function(id)
    item.successor = id
    return runs.get(id) and M.on_run(runs.get(id))
  end, function()
    M.put_back(item)
  end)
end

function M.on_run(run)
  for _, item in ipairs(items) do
    if item.successor == run.id and run.diff then
      M.remove(item)
    elseif item.successor == run.id and run.status ~= "running" then
      M.put_back(item)
    end
  end
end

return M
