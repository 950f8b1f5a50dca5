-- benchlua completion: prints shell completions, or the man page.
local help_pages = require("benchlua.cli.manual.help_pages")
local log = require("benchlua.util.log")
local man_page = require("benchlua.cli.manual.man_page")
local parser = require("benchlua.cli.parser")
local shells = require("benchlua.cli.manual.shells")

local completion = {}

local EXAMPLES = [[
Examples:
   benchlua completion bash > ~/.local/share/bash-completion/completions/benchlua
   benchlua completion zsh > "${fpath[1]}/_benchlua"
   benchlua completion fish > ~/.config/fish/completions/benchlua.fish
   benchlua completion man | man -l -]]

---@param argv string[]
---@return integer exit_code
function completion.main(argv)
  local command = parser.new("completion", "Print the completions for a shell, or the man page.")
  command:argument("format", "What to print."):choices({ "bash", "zsh", "fish", "man" })
  command:epilog(EXAMPLES)
  local format = command:parse(argv).format
  local pages = help_pages.read()
  log.out(format == "man" and man_page.render(pages) or shells.script(format, pages))
  return 0
end

return completion
