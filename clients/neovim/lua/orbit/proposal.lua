-- A proposed change, from its arrival until it is applied or rejected.
local Choices = require("orbit.choices")
local DiffView = require("orbit.views.diff")
local inbox = require("orbit.inbox")
local server = require("orbit.server")
local status = require("orbit.status")

local M = {}

--- A key that comes this soon after one proposal replaces another was meant for the old one.
local GLANCE_MILLISECONDS = 1000

local Proposal = { noun = "proposal" }
Proposal.__index = Proposal

--- The runs that the user has answered. Later reports of them, as of an undo, offer nothing.
local settled = {}

local function new(run)
  return setmetatable({ id = run.id, run = run, choices = Choices.new(run.changes) }, Proposal)
end

local function has_changes(run)
  return run.changes ~= nil and #run.changes > 0
end

local function say_verdict(opening, run)
  local levels = { failed = vim.log.levels.ERROR, passed = vim.log.levels.INFO }
  status.say(
    vim.trim(opening .. " " .. (run.standing or "")),
    levels[run.verdict] or vim.log.levels.WARN
  )
end

function Proposal:open()
  self.view = self.view or DiffView.open(self)
  self.view:focus()
  self.seen_revision = self.run.revision
  self:review_verdict()
end

--- A pass holds only until the user changes one of its files, and no report tells of that.
function Proposal:review_verdict()
  if self.run.check and self.run.verdict ~= "failed" and not self.run.applied then
    server.execute("show", { id = self.id }, function(run)
      return has_changes(run) and self:update(run)
    end)
  end
end

function Proposal:close()
  self.view:close()
  self.view = nil
  if settled[self.id] then
    inbox.remove(self)
  end
end

function Proposal:update(run)
  local is_replaced = run.revision ~= self.run.revision
  self.run = run
  if is_replaced then
    if not run.applied and (self.view or #self.choices.steps > 0) then
      status.say("A newer proposal took the place of the last.", vim.log.levels.WARN)
    end
    self.choices = Choices.new(run.changes)
    if self.view then
      self.seen_revision, self.replaced_at = run.revision, vim.uv.now()
    end
  end
  if self.view then
    self.view:update()
  end
end

--- Whether the user has looked at an earlier revision, and cannot have seen this one.
function Proposal:is_unseen()
  return (self.seen_revision or self.run.revision) ~= self.run.revision
    or vim.uv.now() - (self.replaced_at or -math.huge) < GLANCE_MILLISECONDS
end

local function confirms_failure()
  return vim.fn.confirm("This change failed its check. Apply it anyway?", "&Yes\n&No", 2) == 1
end

function Proposal:accept(force)
  local run = self.run
  if run.applied then
    return status.say("This change is applied already.")
  elseif self:is_unseen() then
    inbox.show(self)
    return status.say("Not applied: this is newer than the one you saw.", vim.log.levels.WARN)
  elseif #self.choices:chosen() == 0 then
    return self:reject()
  elseif run.verdict == "failed" and not force and not confirms_failure() then
    return
  end
  local hunks = self.choices:by_path()
  local share = hunks and (" %d of %d hunks"):format(#self.choices:chosen(), #self.choices.hunks)
    or ""
  local argument =
    { id = run.id, revision = run.revision, hunks = hunks, force = run.verdict == "failed" }
  inbox.set_aside(self)
  server.execute("apply", argument, function(result)
    if not result.applied then
      return inbox.put_back(self)
    end
    settled[self.id] = true
    inbox.remove(self)
    local where = #result.files == 1 and result.files[1] or #result.files .. " files"
    say_verdict(("Applied%s to %s, not saved."):format(share, where), result)
  end, function(message)
    inbox.put_back(self)
    status.complain(message)
  end)
end

function Proposal:reject()
  settled[self.id] = true
  inbox.remove(self)
  if not self.run.applied then
    server.execute("reject", { id = self.id }, function()
      status.say("Rejected.")
    end)
  end
end

function Proposal:refine(argument)
  inbox.continue(self, "refine", vim.tbl_extend("force", argument, { id = self.id }))
end

function M.on_run(run, previous)
  local item = inbox.find(run.id)
  if item and item.noun == "proposal" and has_changes(run) then
    item:update(run)
  elseif item and item.noun == "proposal" then
    inbox.remove(item) -- The run has withdrawn it.
  elseif run.applied then
    if previous and previous.applied and previous.standing ~= run.standing then
      say_verdict("The change that you applied:", run)
    end
  elseif run.kind == "hunt" then
    return -- Its fixes wait at their diagnostics.
  elseif has_changes(run) and not settled[run.id] and previous and previous.status == "running" then
    inbox.add(new(run))
  end
end

--- Shows the change of any run. One that was not waiting does not join the queue.
function M.show(run)
  local item = inbox.find(run.id)
  if not item then
    settled[run.id] = true
  end
  inbox.show(item or new(run))
end

---@param argument table Names a run, or a folder whose last change is meant.
function M.undo(argument)
  server.execute("undo", argument, function(run)
    if not run.applied then
      status.say(("Undid the change to %s."):format(table.concat(run.files, ", ")))
    end
  end)
end

return M
