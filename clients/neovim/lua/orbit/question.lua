-- A question from the server. A prompt would swallow keys, so it waits for a user who is typing.
local attention = require("orbit.attention")
local inbox = require("orbit.inbox")

local M = {}

--- Answers `window/showMessageRequest`. Neovim runs it in a coroutine.
function M.ask(params)
  local handler = coroutine.running()
  local item = { noun = "question", close = function() end }

  local function reply(choice)
    inbox.remove(item)
    vim.schedule(function()
      coroutine.resume(handler, choice or vim.NIL)
    end)
  end

  function item.open()
    inbox.remove(item)
    local function title(action)
      return action.title
    end
    vim.ui.select(
      params.actions or {},
      { prompt = params.message, format_item = title },
      function(choice)
        attention.expect()
        reply(choice)
      end
    )
  end

  item.accept = item.open

  function item.reject()
    reply(nil)
  end

  vim.schedule(function()
    if attention.is_waiting() then
      return item.open()
    end
    inbox.add(item)
  end)
  return coroutine.yield()
end

--- The server has gone, so nobody waits for an answer.
function M.abandon()
  for _, item in ipairs(inbox.waiting()) do
    if item.noun == "question" then
      inbox.remove(item)
    end
  end
end

return M
