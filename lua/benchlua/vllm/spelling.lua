-- The runner's cures name the flags of `benchlua run` and the fields of a scenario. This puts them in the
-- words of the `bench` commands.
local REPLACEMENTS = {
  { "host and port in %-%-url", "--host and --port, or --base-url" },
  { "path in %-%-url", "path in --base-url and --endpoint" },
  { "`benchlua list` shows", "--help=backend shows" },
  { "%-%-url", "--base-url" },
  { "%-%-wait%-ready 10m", "--ready-check-timeout-sec 600" },
  { "give %-%-api%-key", "give --header 'Authorization=Bearer KEY'" },
  { "set ignore_eos = true", "add --ignore-eos" },
  { "Make the scenario's Lua %b() faster", "Run the client on an idle machine" },
  { "with %-%-workers", "with --emit-scenario and `benchlua run --workers`" },
  { "use a new %-%-salt or new prompts", "use a new --seed or --salt" },
}

---@param message string
---@return string
return function(message)
  for _, replacement in ipairs(REPLACEMENTS) do
    message = message:gsub(replacement[1], replacement[2])
  end
  return message
end
