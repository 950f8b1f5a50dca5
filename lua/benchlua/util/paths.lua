local paths = {}

---The folder of the scenario that is loading or running.
paths.base = "."

---@param first string
---@param ... string
---@return string
function paths.join(first, ...)
  local rest = table.concat({ ... }, "/")
  if rest == "" or first == "." then return rest == "" and first or rest end
  return first:gsub("/+$", "") .. "/" .. rest
end

---@param path string
---@return string
function paths.dirname(path)
  return path:match("^(.*[^/])/+[^/]+/*$") or (path:sub(1, 1) == "/" and "/" or ".")
end

---@param path string
---@return string
function paths.basename(path)
  return path:match("([^/]+)/*$") or path
end

---A path as a scenario means it: from the scenario's folder, or from the home folder with "~/".
---@param path string
---@return string
function paths.resolve(path)
  if path:sub(1, 2) == "~/" then return paths.join(os.getenv("HOME") or "~", path:sub(3)) end
  return path:sub(1, 1) == "/" and path or paths.join(paths.base, path)
end

---A path in the user's cache.
---@param ... string
---@return string
function paths.cache(...)
  local root = os.getenv("XDG_CACHE_HOME") or ""
  return paths.join(root ~= "" and root or paths.join(os.getenv("HOME") or ".", ".cache"), "benchlua", ...)
end

return paths
