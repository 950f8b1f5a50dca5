-- Input: two scrapes of one endpoint, with a NUL byte between them.
-- Properties: a refusal has a reason, and every value is a finite number.
local server_readings = require("benchlua.metrics.server_readings")

return function(input)
  local readings = server_readings.new(#input % 2 == 0 and { "asked_total" } or {}, true)
  for second, body in ipairs({ input:match("^(%Z*)%z?(.*)") }) do
    local scrape, why = readings:take(body, second)
    assert(scrape or type(why) == "string")
    for name, value in pairs(scrape and scrape.values or {}) do
      assert(type(name) == "string" and math.abs(value) < math.huge)
    end
  end
end
