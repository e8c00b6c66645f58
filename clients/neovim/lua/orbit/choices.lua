-- The user's decisions on the hunks of one proposal.
local Choices = {}
Choices.__index = Choices

---@class orbit.Hunk
---@field file integer The index of its file in the run's `changes`.
---@field number integer Its number in that file, from 0.
---@field lines table The server's hunk.
---@field taken? boolean Nil until it is decided.

function Choices.new(changes)
  local hunks = {}
  for file, change in ipairs(changes) do
    for index, lines in ipairs(change.hunks) do
      table.insert(hunks, { file = file, number = index - 1, lines = lines })
    end
  end
  return setmetatable({ changes = changes, hunks = hunks, steps = {} }, Choices)
end

---@return orbit.Hunk[]
function Choices:in_file(file)
  return vim.tbl_filter(function(hunk)
    return hunk.file == file
  end, self.hunks)
end

function Choices:decide(hunks, taken)
  local step = {}
  for index, hunk in ipairs(hunks) do
    step[index] = { hunk = hunk, was = hunk.taken }
    hunk.taken = taken
  end
  table.insert(self.steps, step)
end

--- Takes back the last decision, and returns its first hunk.
function Choices:take_back()
  local step = table.remove(self.steps) or {}
  for _, entry in ipairs(step) do
    entry.hunk.taken = entry.was
  end
  return step[1] and step[1].hunk
end

function Choices:index_of(hunk)
  for index, other in ipairs(self.hunks) do
    if other == hunk then
      return index
    end
  end
end

--- The hunk that lies `count` on from another, going round at the ends.
function Choices:step(hunk, count)
  return self.hunks[(self:index_of(hunk) + count - 1) % #self.hunks + 1]
end

function Choices:next_undecided(hunk)
  for count = 1, #self.hunks do
    local other = self:step(hunk, count)
    if other.taken == nil then
      return other
    end
  end
end

--- What to apply: the accepted hunks or, if there are none, all that are not rejected.
function Choices:chosen()
  local function that_are(taken)
    return vim.tbl_filter(function(hunk)
      return hunk.taken == taken
    end, self.hunks)
  end
  return #that_are(true) > 0 and that_are(true) or that_are(nil)
end

--- The chosen hunks as `orbit.apply` takes them. Nil means all.
function Choices:by_path()
  local chosen, paths = self:chosen(), {}
  for _, hunk in ipairs(chosen) do
    local path = self.changes[hunk.file].path
    paths[path] = paths[path] or {}
    table.insert(paths[path], hunk.number)
  end
  return #chosen < #self.hunks and paths or nil
end

return Choices
