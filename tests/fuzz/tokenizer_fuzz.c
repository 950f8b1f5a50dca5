/* Input: a tokenizer.json, a NUL byte, then text.
 * Properties: a refusal has a reason; ids are in range, and the same when the cache is warm. */
#include "fuzz.h"
#include "tokenizer/tokenizer.h"

static void encode_twice(Tokenizer *tokenizer, const char *text, size_t size) {
  size_t count = 0, second_count = 0, decoded_size = 0;
  const uint32_t *ids = bl_tokenizer_encode(tokenizer, text, size, &count);
  if (!ids) {
    REQUIRE(bl_tokenizer_error(tokenizer)[0] != '\0');
    return;
  }
  uint32_t *first = fuzz_copy(ids, count * sizeof *ids);
  for (size_t i = 0; i < count; i++) REQUIRE(first[i] < bl_tokenizer_size(tokenizer));
  ids = bl_tokenizer_encode(tokenizer, text, size, &second_count);
  REQUIRE(ids != NULL && second_count == count && memcmp(ids, first, count * sizeof *ids) == 0);
  bl_tokenizer_decode(tokenizer, first, count, size % 2, &decoded_size);
  free(first);
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
  size_t json_size = strnlen((const char *)input, size);
  char *json = fuzz_copy(input, json_size), error[256] = "";
  Tokenizer *tokenizer = bl_tokenizer_load(json, json_size, error, sizeof error);
  free(json);
  if (!tokenizer) {
    REQUIRE(error[0] != '\0');
    return 0;
  }
  size_t text_start = json_size < size ? json_size + 1 : size, decoded_size = 0;
  encode_twice(tokenizer, (const char *)input + text_start, size - text_start);
  const uint32_t any_ids[] = {0, 1, 2, 3, 7, bl_tokenizer_size(tokenizer), UINT32_MAX};
  bl_tokenizer_decode(tokenizer, any_ids, sizeof any_ids / sizeof *any_ids, false, &decoded_size);
  bl_tokenizer_free(tokenizer);
  return 0;
}
