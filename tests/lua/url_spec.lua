local url = require("benchlua.net.url")

describe("a URL", function()
  it("keeps its parts as they are written", function()
    assert.same({
      scheme = "https",
      user = "me:p@ss/é",
      host = "fe80::1%eth0",
      port = 8443,
      origin = "https://[fe80::1%eth0]:8443",
      path = "/v1/../a|b",
      query = "x[0]=a@b",
    }, url.parse("HTTPS://me:p@ss%2Fé@[fe80::1%eth0]:8443/v1/../a|b?x[0]=a@b#part"))
    assert.same(
      { scheme = "http", host = "My_Host", port = 80, origin = "http://My_Host", path = "" },
      url.parse("My_Host")
    )
  end)

  it("is refused with the reason", function()
    for text, words in pairs({
      ["ftp://host"] = "must start with",
      ["http://:80"] = "no host",
      ["host:"] = "port",
      ["host:65536"] = "port",
      ["http://::1"] = "brackets",
      ["http://me:p/ss@host"] = "password",
    }) do
      assert.matches(words, select(2, url.parse(text)))
    end
  end)
end)

describe("a request's head", function()
  it("names the host as servers expect it, and escapes the path", function()
    for written, expected in pairs({
      ["http://me:p@ss@host:80"] = { "host", "/" },
      ["http://host:443?a=1#part"] = { "host:443", "/?a=1" },
      ["wss://host:443/é"] = { "host", "/%C3%A9" },
      ["https://[::1]:80//v1"] = { "[::1]:80", "//v1" },
    }) do
      local head = require("benchlua.client.head").new("GET", written, {})
      assert.same(expected, { head.headers:match("Host: (%S+)"), head.path })
    end
  end)
end)

describe("OpenAI's own API", function()
  it("is known by the URL's host alone", function()
    local is_hosted = require("benchlua.backends.shared.openai").is_hosted
    assert.is_true(is_hosted({ url = "https://me:secret@api.openai.com/v1" }))
    assert.is_false(is_hosted({ url = "https://api.openai.com:secret@gateway/v1" }))
    assert.is_false(is_hosted({ url = "https://gateway/api.openai.com" }))
  end)
end)
