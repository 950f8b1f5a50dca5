/* A recorded session repeats nearly all of its list of hash ids in every call. Comparing the lists
 * as text is far faster than parsing them, which is what lets a trace of gigabytes start in
 * seconds. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* ffi:begin */
/* Takes valid JSON. Each "hash_ids" list of plain numbers loses the start that it shares with the
 * one before, and is followed by "hash_list":[N,KEPT]: its place among the lists, from 1, and how
 * many ids it lost. With `count_only`, it becomes {"kept":LENGTH} instead. The result lasts until
 * the next call, and is `json` itself if that has no such list. */
const char *bl_id_lists_shorten(const char *json, size_t *size, bool count_only);
/* ffi:end */
