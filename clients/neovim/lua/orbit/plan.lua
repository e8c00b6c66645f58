-- A refactor's plan, as a buffer to edit before it is followed.
local inbox = require("orbit.inbox")
local server = require("orbit.server")
local window = require("orbit.views.window")

local M = {}

local Plan = { noun = "plan" }
Plan.__index = Plan

--- The buffer outlives its window, so that the user's edits do too.
function Plan:text_buffer()
  if self.buffer and vim.api.nvim_buf_is_loaded(self.buffer) then
    return self.buffer
  end
  self.buffer = window.scratch("plan/" .. self.id, "toml")
  window.write(self.buffer, vim.split(vim.trim(self.run.plan), "\n"))
  vim.bo[self.buffer].bufhidden = "hide"
  vim.bo[self.buffer].modifiable = true
  vim.bo[self.buffer].undolevels = vim.go.undolevels
  vim.b[self.buffer].orbit_item = self.id
  vim.b[self.buffer].orbit_root = vim.uri_to_fname(self.run.uri)
  window.map(self.buffer, {
    ["<CR>"] = function()
      self:accept()
    end,
    q = function()
      inbox.hide(self)
    end,
  })
  return self.buffer
end

function Plan:open()
  local buffer = self:text_buffer()
  if vim.fn.win_gotoid(vim.fn.win_findbuf(buffer)[1] or 0) == 1 then
    return
  end
  local opened = window.split(buffer)
  window.set_bar(
    opened,
    "Plan",
    { { "<CR>", "follow" }, { "q", "later" }, { ":Orbit reject", "drop" } }
  )
  vim.fn.search("^goal", "cw")
  if vim.api.nvim_win_text_height(opened, {}).all > vim.fn.winheight(opened) then
    vim.cmd("normal! zt") -- The tasks matter more than the comments above them.
  end
  vim.api.nvim_create_autocmd("BufWinLeave", {
    buffer = buffer,
    once = true,
    callback = vim.schedule_wrap(function()
      if #vim.fn.win_findbuf(buffer) == 0 then
        inbox.hide(self)
      end
    end),
  })
end

function Plan:close()
  window.close_all(self.buffer)
end

function Plan:discard()
  if self.buffer and vim.api.nvim_buf_is_valid(self.buffer) then
    vim.api.nvim_buf_delete(self.buffer, { force = true })
  end
end

function Plan:accept()
  local text = table.concat(vim.api.nvim_buf_get_lines(self:text_buffer(), 0, -1, true), "\n")
  inbox.continue(self, "refactor", { id = self.id, uri = self.run.uri, plan = text .. "\n" })
end

function Plan:reject()
  inbox.remove(self)
  server.execute("reject", { id = self.id })
end

local function new(run)
  return setmetatable({ id = run.id, run = run }, Plan)
end

function M.on_run(run, previous)
  if run.status == "answered" and run.plan and previous and previous.status == "running" then
    inbox.add(new(run))
  end
end

function M.show(run)
  inbox.show(inbox.find(run.id) or new(run))
end

return M
