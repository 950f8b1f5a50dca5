-- A reply's text without the reasoning that some models write into it.

---@param reply bl.Reply
---@return string
return function(reply)
  return reply.text:match("^.*</think>(.*)$") or reply.text
end
