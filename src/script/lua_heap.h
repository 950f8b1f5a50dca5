/* The allocator of the script thread's Lua state. A request makes and drops a few dozen small
 * objects, and LuaJIT's own allocator spends much of that time merging free blocks and missing the
 * TLB. */
#pragma once

#include <stddef.h>

/* A lua_Alloc, for one thread. */
void *lua_heap_resize(void *unused, void *block, size_t old_size, size_t new_size);
