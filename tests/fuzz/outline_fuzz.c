/* Properties: an outline stays within its arrays, and has a # for each value, and does not depend
 * on the texts before, which are the input's other lines. */
#include "frame/outline.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
  static BlOutliner used, fresh;
  char *json = calloc(1, size + 1), *text = json;
  REQUIRE(json != NULL);
  memcpy(json, input, size);
  used = fresh = (BlOutliner){0};
  for (char *line_end; (line_end = memchr(text, '\n', json + size - text)); text = line_end + 1) {
    *line_end = '\0';
    bl_outline(&used, text, line_end - text);
  }
  size -= text - json;
  bool usual = bl_outline(&used, text, size);
  REQUIRE(usual == bl_outline(&fresh, text, size));
  if (usual) {
    const BlOutline *outline = &used.recent[used.current], *wanted = &fresh.recent[fresh.current];
    REQUIRE(outline->size == wanted->size && outline->count == wanted->count);
    REQUIRE(memcmp(outline->text, wanted->text, outline->size) == 0);
    REQUIRE(outline->size <= BL_OUTLINE_BYTES && outline->count <= BL_OUTLINE_VALUES);
    for (int i = 0; i < outline->count; i++) {
      BlScalar value = used.values[i];
      REQUIRE(outline->text[outline->marks[i]] == '#');
      REQUIRE(value.size == fresh.values[i].size);
      REQUIRE(value.size < 0 ? value.number == fresh.values[i].number
                             : memcmp(used.strings + value.start, fresh.strings + value.start,
                                      value.size) == 0);
      REQUIRE(value.size < 0 || (value.start >= 0 && value.start + value.size <= BL_OUTLINE_BYTES));
    }
  }
  free(json);
  return 0;
}
