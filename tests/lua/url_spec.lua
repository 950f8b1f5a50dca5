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
