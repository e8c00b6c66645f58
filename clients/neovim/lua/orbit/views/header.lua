-- The text above a diff: the request, the verdict, the files and the keys.
local highlights = require("orbit.views.highlights")
local runs = require("orbit.runs")

local M = {}

local FILES_SHOWN, CARD_LINES, MARKS_SHOWN = 4, 3, 12
local VERDICTS = { passed = "✓ ", failed = "✗ " }
local ACTIONS = { create = " (new)", delete = " (deleted)" }

---@return [string, string]
function M.mark_of(hunk)
  if hunk.taken == nil then
    return { "○", "OrbitKey" }
  end
  return hunk.taken and { "✓", "OrbitPassed" } or { "✗", "OrbitFailed" }
end

local function file_line(choices, file, is_current)
  local change, hunks = choices.changes[file], choices:in_file(file)
  local note = change.from and (" (moved from %s)"):format(change.from)
    or ACTIONS[change.action]
    or ""
  local line = {
    { is_current and "▸ " or "  ", "OrbitKey" },
    { change.path },
    { note .. " ", "OrbitUnchecked" },
  }
  if #choices.hunks > 1 then
    vim.list_extend(line, vim.tbl_map(M.mark_of, hunks), 1, MARKS_SHOWN)
  end
  table.insert(line, { #hunks > MARKS_SHOWN and "…" or "", "OrbitHint" })
  if is_current and #choices.changes > FILES_SHOWN then
    table.insert(line, { ("  file %d of %d"):format(file, #choices.changes), "OrbitHint" })
  end
  return line
end

local function keys_of(proposal)
  local choices = proposal.choices
  local chosen, all, is_open = #choices:chosen(), #choices.hunks, not proposal.run.applied
  local several_files = #choices.changes > 1
  return vim.tbl_filter(function(key)
    return key
  end, {
    is_open
      and { "<CR>", chosen == all and "accept all" or ("apply %d of %d"):format(chosen, all) },
    is_open and { "X", "reject all" },
    is_open and all > 1 and { "y/n", "hunk" },
    is_open and several_files and { "Y/N", "file" },
    #choices.steps > 0 and { "u", "take back" },
    all > 1 and { "<Tab>", "next" },
    { "r", "refine" },
    { "q", is_open and "later" or "close" },
  })
end

--- As many lines as the keys need, none of them split.
local function key_lines(keys, width)
  local lines, used = {}, math.huge
  for _, key in ipairs(keys) do
    local length = #key[1] + #key[2] + 3
    if used + length - 2 > width then
      table.insert(lines, {})
      used = 0
    end
    local gap = used > 0 and "  " or ""
    vim.list_extend(
      lines[#lines],
      { { gap .. key[1], "OrbitKey" }, { " " .. key[2], "OrbitHint" } }
    )
    used = used + length
  end
  return lines
end

local function cut(text, width)
  return vim.fn.strchars(text) > width and vim.fn.strcharpart(text, 0, width - 1) .. "…" or text
end

local function verdict_line(run, choices)
  if run.verdict ~= "failed" and #choices:chosen() < #choices.hunks then
    return { { "Not checked: only a part is chosen.", highlights.of_verdict("unchecked") } }
  end
  local text = (VERDICTS[run.verdict] or "") .. (run.standing or "")
  return { { text, highlights.of_verdict(run.verdict) } }
end

function M.lines(proposal, current, width)
  local run, choices = proposal.run, proposal.choices
  local lines = {
    { { cut((run.applied and "Applied: " or "") .. runs.title(run), width), "OrbitTitle" } },
    verdict_line(run, choices),
  }
  local card = run.verdict == "failed" and run.check and run.check.card or ""
  for text in vim.iter(vim.split(card, "\n", { trimempty = true })):take(CARD_LINES) do
    table.insert(lines, { { cut("  " .. text, width), "OrbitHint" } })
  end
  local first = math.max(1, math.min(current - 1, #choices.changes - FILES_SHOWN + 1))
  for file = first, math.min(first + FILES_SHOWN - 1, #choices.changes) do
    table.insert(lines, file_line(choices, file, file == current))
  end
  return vim.list_extend(lines, key_lines(keys_of(proposal), width))
end

return M
