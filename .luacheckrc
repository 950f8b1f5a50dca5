std = "luajit"
max_line_length = false -- stylua wraps the code
self = false
files["tests/lua"] = { std = "+busted" }
