-- benchlua completion: prints shell completions, or the man page.
local help_pages = require("benchlua.cli.manual.help_pages")
local log = require("benchlua.util.log")
local man_page = require("benchlua.cli.manual.man_page")
local parsers = require("benchlua.cli.parser")
local shells = require("benchlua.cli.manual.shells")

local EXAMPLES = [[
Examples:
   benchlua completion bash > ~/.local/share/bash-completion/completions/benchlua
   benchlua completion zsh > "${fpath[1]}/_benchlua"
   benchlua completion fish > ~/.config/fish/completions/benchlua.fish
   benchlua completion man | man -l -]]

local parser = parsers.new("completion", "Print the completions for a shell, or the man page.")
parser:argument("format", "What to print."):choices({ "bash", "zsh", "fish", "man" })
parser:epilog(EXAMPLES)

local M = { parser = parser }

---@param args table
---@return integer exit_code
function M.main(args)
  local pages = help_pages.read()
  log.out(args.format == "man" and man_page.render(pages) or shells.script(args.format, pages))
  return 0
end

return M
