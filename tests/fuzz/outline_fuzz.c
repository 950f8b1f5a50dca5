/* Properties: an outline stays within its arrays, and has a # for each value. */
#include "frame/outline.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
  static BlOutline outline;
  char *json = calloc(1, size + 1);
  REQUIRE(json != NULL);
  memcpy(json, input, size);
  if (bl_outline(&outline, json, size)) {
    REQUIRE(outline.size <= BL_OUTLINE_BYTES && outline.count <= BL_OUTLINE_VALUES);
    int marks = 0;
    for (int i = 0; i < outline.size; i++) marks += outline.text[i] == '#';
    REQUIRE(marks >= outline.count);
    for (int i = 0; i < outline.count; i++) {
      BlScalar value = outline.values[i];
      REQUIRE(value.size < 0 || (value.start >= 0 && value.start + value.size <= BL_OUTLINE_BYTES));
    }
  }
  free(json);
  return 0;
}
