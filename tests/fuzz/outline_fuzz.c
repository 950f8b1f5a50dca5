/* Properties: an outline stays within its arrays, and has a # for each value, and does not depend
 * on the text before, which is the input's first line. */
#include "frame/outline.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
  static BlOutline outline, fresh;
  char *json = calloc(1, size + 1);
  REQUIRE(json != NULL);
  memcpy(json, input, size);
  char *line_end = memchr(json, '\n', size), *text = line_end ? line_end + 1 : json;
  size -= text - json;
  outline.size = fresh.size = 0;
  if (line_end) {
    *line_end = '\0';
    bl_outline(&outline, json, line_end - json);
  }
  bool usual = bl_outline(&outline, text, size);
  REQUIRE(usual == bl_outline(&fresh, text, size));
  if (usual) {
    REQUIRE(outline.size == fresh.size && outline.count == fresh.count);
    REQUIRE(memcmp(outline.text, fresh.text, outline.size) == 0);
    REQUIRE(outline.size <= BL_OUTLINE_BYTES && outline.count <= BL_OUTLINE_VALUES);
    int marks = 0;
    for (int i = 0; i < outline.size; i++) marks += outline.text[i] == '#';
    REQUIRE(marks >= outline.count);
    for (int i = 0; i < outline.count; i++) {
      BlScalar value = outline.values[i];
      REQUIRE(value.size == fresh.values[i].size);
      REQUIRE(value.size < 0 ? value.number == fresh.values[i].number
                             : memcmp(outline.strings + value.start, fresh.strings + value.start,
                                      value.size) == 0);
      REQUIRE(value.size < 0 || (value.start >= 0 && value.start + value.size <= BL_OUTLINE_BYTES));
    }
  }
  free(json);
  return 0;
}
