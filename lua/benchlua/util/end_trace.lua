-- Ends the JIT's trace where it is called, and starts another: that is what any function does that LuaJIT
-- cannot compile. A request's whole path is too long for one trace, which then fails after milliseconds of work.
return function()
  local _ = coroutine.running()
end
