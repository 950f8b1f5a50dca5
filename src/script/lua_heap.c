#include "script/lua_heap.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

/* Lua tells us each block's size, so blocks need no header: a list for each size is enough. */
enum { GRAIN = 16, LARGEST = 1024, RUN_BYTES = 16384, ARENA_BYTES = 2 << 20 };

typedef struct Free {
  struct Free *next;
} Free;

static Free *free_lists[LARGEST / GRAIN + 1];
static char *arena, *arena_end;

static bool is_small(size_t size) {
#ifdef __SANITIZE_ADDRESS__
  (void)size;
  return false;
#else
  return size <= LARGEST;
#endif
}

static size_t class_of(size_t size) {
  return (size + GRAIN - 1) / GRAIN;
}

static bool add_run(size_t class) {
  if (arena == arena_end) {
    char *fresh = aligned_alloc(ARENA_BYTES, ARENA_BYTES);
    if (!fresh) return false;
    madvise(fresh, ARENA_BYTES, MADV_HUGEPAGE);
    arena = fresh;
    arena_end = fresh + ARENA_BYTES;
  }
  size_t size = class * GRAIN;
  for (size_t count = RUN_BYTES / size; count-- > 0;) {
    Free *block = (Free *)(arena + count * size);
    block->next = free_lists[class];
    free_lists[class] = block;
  }
  arena += RUN_BYTES;
  return true;
}

static void *resize_large(void *block, size_t size) {
  block = realloc(block, size);
#ifdef __SANITIZE_ADDRESS__
  /* The JIT keeps only pointers outside its buffers, which a leak check cannot follow. */
  if (block) __lsan_ignore_object(block);
#endif
  return block;
}

static void *allocate(size_t size) {
  if (!is_small(size)) return resize_large(NULL, size);
  size_t class = class_of(size);
  if (!free_lists[class] && !add_run(class)) return NULL;
  Free *block = free_lists[class];
  free_lists[class] = block->next;
  __builtin_prefetch(block->next, 1);
  return block;
}

static void release(void *block, size_t size) {
  if (!is_small(size)) {
    free(block);
    return;
  }
  ((Free *)block)->next = free_lists[class_of(size)];
  free_lists[class_of(size)] = block;
}

void *lua_heap_resize(void *unused, void *block, size_t old_size, size_t new_size) {
  (void)unused;
  if (block && new_size && !is_small(old_size) && !is_small(new_size))
    return resize_large(block, new_size);
  void *moved = new_size ? allocate(new_size) : NULL;
  if (!block || (new_size && !moved)) return moved;
  if (moved) memcpy(moved, block, old_size < new_size ? old_size : new_size);
  release(block, old_size);
  return moved;
}
