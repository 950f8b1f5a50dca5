-- A gateway whose tokens expire, which wants each body signed, and which answers 429 when busy.
-- Each 429 counts as a failed request; sessions.error_rate counts the users who gave up.
--   benchlua run scenarios/gateway.lua --mock --duration 5s
local bl = require("benchlua")

local secret = os.getenv("GATEWAY_SECRET") or "a-made-up-secret"
local token

-- Returns how long the new token may be used.
local function renew_token(ctx)
  local response = ctx:http({ method = "POST", path = "/auth/token" })
  assert(response.status == 200, "the gateway gave no token: HTTP " .. response.status)
  token = response.json.access_token
  return response.json.expires_in / 2
end

local function keep_token_fresh(ctx)
  local good_for = renew_token(ctx)
  ctx:spawn(function()
    while true do
      ctx:sleep(good_for)
      good_for = renew_token(ctx)
    end
  end)
end

local function sign(http)
  http.headers["Authorization"] = "Bearer " .. token
  http.headers["X-Signature"] = bl.hex(bl.hmac_sha256(secret, http.body))
end

local function send_with_retries(ctx)
  local reply, retries = ctx:send(ctx.item), 0
  while reply.status == 429 and retries < 4 do
    ctx:sleep(tonumber(reply.headers["retry-after"]) or (2 ^ retries))
    reply, retries = ctx:send(ctx.item), retries + 1
  end
  ctx:record("retries", retries)
end

return bl.scenario({
  target = { url = "http://localhost:8000", sign = sign },
  setup = keep_token_fresh,
  dataset = bl.datasets.random({ input_tokens = 256, output_tokens = 32 }),
  session = send_with_retries,
  load = { rate = 10, duration = "2m" },
  thresholds = { "sessions.error_rate < 1%" },
  mock = { token_ttl = "3s", signing_secret = secret, fault = "429=10%", fault_skip = 1 },
})
