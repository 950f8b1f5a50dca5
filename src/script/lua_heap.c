#include "script/lua_heap.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

#include "base/prefetch.h"

/* Lua tells us each block's size, so blocks need no header. Those of one size lie in runs, and are
 * handed out in the order of their addresses. The collector sweeps them in the reverse order, so
 * both can fetch their memory ahead. */
enum { GRAIN = 16, LARGEST = 1024, RUN_BYTES = 32768, ARENA_BYTES = 2 << 20 };
enum { ARENAS_ON_SMALL_PAGES = 12 };
enum { WORD_BITS = 64, RUN_WORDS = RUN_BYTES / GRAIN / WORD_BITS };
enum { BLOCKS_AHEAD = 4, LARGEST_OBJECT = 128 };

typedef struct Run {
  struct Run *next;
  bool listed;
  uint64_t free[RUN_WORDS]; /* a bit for each grain at which a free block starts */
} Run;

/* An arena begins with the Run of each of its parts. At the start of its own part, each would
 * compete with all the others for a few places in the cache. */
enum { ARENA_RUNS = ARENA_BYTES / RUN_BYTES };
enum { FIRST_RUN = (ARENA_RUNS * sizeof(Run) + RUN_BYTES - 1) / RUN_BYTES };

typedef struct {
  Run *run, *with_room;
  int words_left;
  uint64_t free; /* the word that was last taken out of `run` */
  char *origin;  /* of that word's grains */
} SizeClass;

static SizeClass classes[LARGEST / GRAIN + 1];
static char *arena, *arena_end;

static bool is_small(size_t size) {
#ifdef __SANITIZE_ADDRESS__
  (void)size;
  return false;
#else
  return size <= LARGEST;
#endif
}

static SizeClass *class_of(size_t size) {
  return &classes[(size + GRAIN - 1) / GRAIN];
}

static Run *run_of(const char *block) {
  size_t offset = (uintptr_t)block % ARENA_BYTES;
  return (Run *)(block - offset) + offset / RUN_BYTES;
}

static char *bytes_of(Run *run) {
  size_t offset = (uintptr_t)run % ARENA_BYTES;
  return (char *)run - offset + offset / sizeof(Run) * RUN_BYTES;
}

static void mark_free(SizeClass *class, const char *block) {
  size_t grain = (uintptr_t)block % RUN_BYTES / GRAIN;
  Run *run = run_of(block);
  run->free[grain / WORD_BITS] |= UINT64_C(1) << grain % WORD_BITS;
  if (run->listed) return;
  run->listed = true;
  run->next = class->with_room;
  class->with_room = run;
}

/* A huge page is cleared whole, which takes milliseconds where a host has to find the memory first.
 * That pays for the first arena, which every start fills, and for those of a large heap. The others
 * are left to the system's setting. */
static bool wants_huge_page(void) {
  static size_t arenas;
  return ++arenas == 1 || arenas > ARENAS_ON_SMALL_PAGES;
}

static void add_run(SizeClass *class) {
  if (arena == arena_end) {
    char *fresh = aligned_alloc(ARENA_BYTES, ARENA_BYTES);
    if (!fresh) return;
    if (wants_huge_page()) madvise(fresh, ARENA_BYTES, MADV_HUGEPAGE);
    arena = fresh + (size_t)FIRST_RUN * RUN_BYTES;
    arena_end = fresh + ARENA_BYTES;
  }
  *run_of(arena) = (Run){0};
  size_t size = (class - classes) * GRAIN;
  for (size_t at = 0; at + size <= RUN_BYTES; at += size) mark_free(class, arena + at);
  arena += RUN_BYTES;
}

static bool take_word(SizeClass *class) {
  if (!class->words_left) {
    if (!class->with_room) add_run(class);
    if (!class->with_room) return false;
    class->run = class->with_room;
    class->with_room = class->run->next;
    class->run->listed = false;
    class->words_left = RUN_WORDS;
  }
  size_t word = RUN_WORDS - class->words_left--;
  class->free = class->run->free[word];
  class->run->free[word] = 0;
  class->origin = bytes_of(class->run) + word * WORD_BITS * GRAIN;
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
  SizeClass *class = class_of(size);
  while (!class->free) {
    if (!take_word(class)) return NULL;
  }
  char *block = class->origin + (size_t)__builtin_ctzll(class->free) * GRAIN;
  class->free &= class->free - 1;
  size_t ahead = size > LARGEST_OBJECT ? size : BLOCKS_AHEAD * size;
  prefetch(block + ahead, size);
  return block;
}

static void release(char *block, size_t size) {
  if (!is_small(size)) {
    free(block);
    return;
  }
  if (size <= LARGEST_OBJECT) __builtin_prefetch(block - 4 * BLOCKS_AHEAD * size);
  mark_free(class_of(size), block);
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
