/* Splits a small JSON text into its outline and its strings and numbers. A stream's frames nearly
 * all share one outline, so Lua decodes that once and only fills in the values. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* ffi:begin */
enum { BL_OUTLINE_BYTES = 2048, BL_OUTLINE_VALUES = 96, BL_RECENT_OUTLINES = 6 };

typedef struct {
  double number;
  int start, size; /* in `strings`; a negative size for a number */
} BlScalar;

typedef struct {
  int size, count;              /* a size of 0: it holds none */
  int marks[BL_OUTLINE_VALUES]; /* where each # is */
  char text[BL_OUTLINE_BYTES];  /* the JSON text with a # for each value */
} BlOutline;

/* A reply's first and last frames have outlines of their own, so a few are remembered. */
typedef struct {
  int current, newest; /* in `recent` */
  bool is_new;         /* the current one has just replaced another */
  BlScalar values[BL_OUTLINE_VALUES];
  char strings[BL_OUTLINE_BYTES];
  BlOutline recent[BL_RECENT_OUTLINES];
} BlOutliner;

/* `outliner` is zeroed, or as the last call left it. `json` ends in a NUL, or goes on with `,"`.
 * False if it is too large, or has anything unusual: the full parser then decides. Otherwise the
 * text is valid JSON exactly if the outline is, with a number for each #. */
bool bl_outline(BlOutliner *outliner, const char *json, size_t size);
/* Reads a list of finite numbers, with no spaces, from byte `from` to the `ending` that must end
 * `json`. `numbers` has room for one in every two bytes. Returns their count, or -1. */
int bl_outline_numbers(const char *json, size_t from, const char *ending, double *numbers);
/* ffi:end */
