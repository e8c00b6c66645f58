-- A proposal in Neovim's diff mode. It has a tab page and copies of the text, so the user's
-- windows, buffers and diffs stay as they are. Keys mark hunks; nothing changes until the last.
local header = require("orbit.views.header")
local inbox = require("orbit.inbox")
local window = require("orbit.views.window")

local View = {}
View.__index = View

local COLUMNS_FOR_TWO = 120
local namespace = vim.api.nvim_create_namespace("orbit.hunks")

local DIFF = vim.tbl_extend("force", window.PLAIN, {
  breakindent = true,
  cursorbind = true,
  diff = true,
  foldenable = true,
  foldlevel = 0,
  foldmethod = "diff",
  number = true,
  scrollbind = true,
  signcolumn = "yes:1",
  winbar = "",
  winfixbuf = true,
})

function View.open(proposal)
  local self = setmetatable({ proposal = proposal, origin = vim.api.nvim_get_current_win() }, View)
  self.buffers = {
    header = window.scratch("proposal"),
    before = window.scratch("before"),
    after = window.scratch("after"),
  }
  vim.cmd("tab sbuffer " .. self.buffers.after)
  local after = vim.api.nvim_get_current_win()
  local side = vim.o.columns >= COLUMNS_FOR_TWO and "left" or "above"
  self.windows = {
    after = after,
    header = vim.api.nvim_open_win(
      self.buffers.header,
      false,
      { split = "above", win = -1, height = 4 }
    ),
    before = vim.api.nvim_open_win(self.buffers.before, false, { split = side, win = after }),
  }
  window.set(
    self.windows.header,
    vim.tbl_extend("force", window.PLAIN, { winfixbuf = true, winfixheight = true, winbar = "" })
  )
  self.group = vim.api.nvim_create_augroup("orbit.diff", {})
  for _, buffer in pairs(self.buffers) do
    vim.b[buffer].orbit_item = proposal.id
    vim.b[buffer].orbit_root = proposal.run.uri and vim.uri_to_fname(proposal.run.uri)
    vim.api.nvim_create_autocmd("BufWipeout", {
      group = self.group,
      buffer = buffer,
      callback = vim.schedule_wrap(function()
        return proposal.view == self and inbox.hide(proposal)
      end),
    })
  end
  vim.api.nvim_create_autocmd("TabEnter", {
    group = self.group,
    callback = function()
      if vim.b.orbit_item == proposal.id then
        proposal:review_verdict()
      end
    end,
  })
  vim.api.nvim_create_autocmd("VimResized", {
    group = self.group,
    callback = function()
      self:update()
      self:share_space()
    end,
  })
  self:update()
  return self
end

function View:focus()
  vim.fn.win_gotoid(self.windows.after)
end

function View:close()
  vim.api.nvim_del_augroup_by_id(self.group)
  if vim.b.orbit_item == self.proposal.id then
    vim.fn.win_gotoid(self.origin)
  end
  for _, buffer in pairs(self.buffers) do
    window.close_all(buffer)
  end
end

function View:share_space()
  if vim.api.nvim_win_is_valid(self.windows.header) then
    vim.api.nvim_win_call(self.windows.header, function()
      vim.cmd("wincmd =")
    end)
  end
end

--- Redraws for the latest verdict and decisions, or from the start for a proposal that is new.
function View:update()
  if not vim.iter(vim.tbl_values(self.windows)):all(vim.api.nvim_win_is_valid) then
    return
  elseif self.choices ~= self.proposal.choices then
    self.choices, self.file = self.proposal.choices, nil
    return self:go_to(
      self.choices:next_undecided(self.choices.hunks[#self.choices.hunks]) or self.choices.hunks[1]
    )
  end
  local top = self.windows.header
  window.write(
    self.buffers.header,
    header.lines(self.proposal, self.file, vim.api.nvim_win_get_width(top))
  )
  local height = math.min(vim.api.nvim_win_text_height(top, {}).all, math.floor(vim.o.lines / 2))
  if height ~= vim.api.nvim_win_get_height(top) then
    vim.api.nvim_win_set_height(top, height)
    self:share_space()
  end
  self:mark_hunks()
end

--- The first and last line of a hunk on one side, from 1. With no lines there, its neighbour.
function View:span(hunk, side)
  local first, last = hunk.lines.new_start, hunk.lines.new_end
  if side == "before" then
    first, last = hunk.lines.start, hunk.lines["end"]
  end
  first = math.min(first + 1, vim.api.nvim_buf_line_count(self.buffers[side]))
  return first, math.max(first, last)
end

function View:mark_hunks()
  for _, side in ipairs({ "before", "after" }) do
    vim.api.nvim_buf_clear_namespace(self.buffers[side], namespace, 0, -1)
    for _, hunk in ipairs(self.choices:in_file(self.file)) do
      local first, last = self:span(hunk, side)
      local sign, highlight = unpack(header.mark_of(hunk))
      local mark =
        { end_row = last - 1, sign_text = sign, sign_hl_group = highlight, strict = false }
      vim.api.nvim_buf_set_extmark(self.buffers[side], namespace, first - 1, 0, mark)
    end
  end
end

local function filetype_of(change)
  local buffer = require("orbit.untitled").buffer_of(change.uri)
  if buffer then
    return vim.bo[buffer].filetype
  end
  return vim.filetype.match({ filename = change.path, contents = change.after or change.before })
    or ""
end

function View:load(file)
  self.file = file
  local change = self.choices.changes[file]
  for _, side in ipairs({ "before", "after" }) do
    local buffer = self.buffers[side]
    window.write(buffer, change[side] or {})
    window.rename(buffer, ("%s/%s"):format(side, side == "before" and change.from or change.path))
    vim.bo[buffer].filetype = filetype_of(change)
    window.set(self.windows[side], DIFF)
  end
  for _, buffer in pairs(self.buffers) do
    window.map(buffer, self:keys()) -- After the filetype, whose plugin maps keys too.
  end
  vim.api.nvim_win_call(self.windows.after, vim.cmd.diffupdate)
end

function View:go_to(hunk)
  if hunk.file ~= self.file then
    self:load(hunk.file)
  end
  self.hunk = hunk
  self:update()
  for _, side in ipairs({ "before", "after" }) do
    vim.api.nvim_win_call(self.windows[side], function()
      local first = self:span(hunk, side)
      local context = math.min(6, math.floor(vim.fn.winheight(0) / 4))
      vim.fn.winrestview({ lnum = first, col = 0, topline = math.max(1, first - context) })
    end)
  end
end

--- The hunk at the cursor, or the nearest.
function View:hunk_at_cursor()
  local side = vim.api.nvim_get_current_win() == self.windows.before and "before" or "after"
  local line = vim.api.nvim_win_get_cursor(self.windows[side])[1]
  local function distance(hunk)
    local first, last = self:span(hunk, side)
    return math.max(first - line, line - last, 0)
  end
  return vim.iter(self.choices:in_file(self.file)):fold(self.hunk, function(best, hunk)
    return distance(hunk) < distance(best) and hunk or best
  end)
end

--- Marks hunks and moves on. The last decision applies what was accepted.
function View:decide(hunks, taken)
  if self.proposal.run.applied then
    return
  end
  self.choices:decide(hunks, taken)
  local following = self.choices:next_undecided(hunks[#hunks])
  if following then
    return self:go_to(following)
  end
  self:update()
  self.proposal:accept()
end

function View:step_file(count)
  self:go_to(self.choices:in_file((self.file + count - 1) % #self.choices.changes + 1)[1])
end

function View:keys()
  local proposal = self.proposal
  -- stylua: ignore
  return {
    y = function() self:decide({ self:hunk_at_cursor() }, true) end,
    n = function() self:decide({ self:hunk_at_cursor() }, false) end,
    Y = function() self:decide(self.choices:in_file(self.file), true) end,
    N = function() self:decide(self.choices:in_file(self.file), false) end,
    u = function() self:go_to(self.choices:take_back() or self:hunk_at_cursor()) end,
    ["<Tab>"] = function() self:go_to(self.choices:step(self:hunk_at_cursor(), 1)) end,
    ["<S-Tab>"] = function() self:go_to(self.choices:step(self:hunk_at_cursor(), -1)) end,
    ["]f"] = function() self:step_file(1) end,
    ["[f"] = function() self:step_file(-1) end,
    ["<CR>"] = function() proposal:accept() end,
    X = function() proposal:reject() end,
    r = function() require("orbit.requests").refine({}) end,
    q = function() inbox.hide(proposal) end,
    ["g?"] = "<Cmd>tab help orbit-review<CR>",
  }
end

return View
