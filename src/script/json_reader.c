#include "script/json_reader.h"

#include <lauxlib.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "base/buffer.h"
#include "base/json_text.h"
#include "store/scan.h"

/* The arguments' places on the stack. */
enum { TEXT = 1, EMPTY_ARRAY, NULL_VALUE, WANTED, WANTED_COUNT };

/* So many members wait on the stack, so that most tables are made at their final size. */
enum { BATCH = 32 };
enum { EXACT_DIGITS = 15, KEPT_BYTES = 1 << 21 };

/* The text ends in a NUL, which is no part of any token. So only long steps need look at `end`. */
typedef struct {
  lua_State *lua;
  const char *at, *end;
  bool selects;
  lua_Integer missing; /* wanted members that the outermost object has yet to give */
} Reader;

/* Static, so that an error leaks nothing. Only the script thread comes here. */
static Buffer unescaped;

static bool read_value(Reader *reader, int depth);

static char next_token(Reader *reader) {
  while (*reader->at == ' ' || *reader->at == '\n' || *reader->at == '\r' || *reader->at == '\t')
    reader->at++;
  return *reader->at;
}

static bool take(Reader *reader, char token) {
  if (next_token(reader) != token) return false;
  reader->at++;
  return true;
}

/* Passes an escape such as \u00e9. Negative if there is none. */
static int read_code_unit(Reader *reader) {
  if (reader->at[0] != '\\' || reader->at[1] != 'u') return -1;
  int unit = 0;
  for (int i = 2; i < 6; i++) {
    char digit = reader->at[i], letter = (char)(digit | 0x20);
    bool decimal = digit >= '0' && digit <= '9';
    if (!decimal && (letter < 'a' || letter > 'f')) return -1;
    unit = unit * 16 + (decimal ? digit - '0' : letter - 'a' + 10);
  }
  reader->at += 6;
  return unit;
}

/* Returns the end of what it wrote, or NULL. */
static char *read_escape(Reader *reader, char *out) {
  static const char MEANINGS[256] = {['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
                                     ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};
  if ((*out = MEANINGS[(unsigned char)reader->at[1]])) {
    reader->at += 2;
    return out + 1;
  }
  int code = read_code_unit(reader);
  if (code >= 0xD800 && code < 0xE000) {
    int low = read_code_unit(reader);
    if (code >= 0xDC00 || low < 0xDC00 || low >= 0xE000) return NULL;
    code = 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
  }
  return code < 0 ? NULL : out + utf8proc_encode_char(code, (utf8proc_uint8_t *)out);
}

static bool read_string(Reader *reader) {
  const char *start = ++reader->at;
  reader->at = json_skip_plain(start, reader->end, NULL);
  if (*reader->at == '"') {
    lua_pushlstring(reader->lua, start, (size_t)(reader->at++ - start));
    return true;
  }
  char *first = buffer_reserve(&unescaped, (size_t)(reader->end - start));
  char *out = mempcpy(first, start, (size_t)(reader->at - start));
  while (*reader->at == '\\' && (out = read_escape(reader, out))) {
    start = reader->at;
    reader->at = json_skip_plain(start, reader->end, out);
    out += reader->at - start;
  }
  if (!out || *reader->at++ != '"') return false;
  lua_pushlstring(reader->lua, first, (size_t)(out - first));
  return true;
}

static bool skip_value(Reader *reader) {
  Scan scan = {.at = reader->at, .end = reader->end};
  bool good = scan_json_value(&scan);
  reader->at = scan.at;
  return good;
}

static bool read_number(Reader *reader) {
  const char *start = reader->at, *at = start;
  int64_t whole = 0;
  for (; *at >= '0' && *at <= '9' && at - start < EXACT_DIGITS; at++)
    whole = whole * 10 + *at - '0';
  bool ends = *at == ',' || *at == ']' || *at == '}';
  if (ends && (at - start == 1 || (at > start && *start != '0'))) {
    reader->at = at;
    lua_pushnumber(reader->lua, (double)whole);
    return true;
  }
  if (!skip_value(reader)) return false;
  lua_pushnumber(reader->lua, strtod(start, NULL));
  return true;
}

/* Pushes an element, or a key and its value, or nothing for a member that is not wanted. */
static bool read_member(Reader *reader, bool keyed, int depth) {
  if (keyed && !(next_token(reader) == '"' && read_string(reader) && take(reader, ':')))
    return false;
  if (keyed && reader->selects) {
    lua_pushvalue(reader->lua, -1);
    lua_rawget(reader->lua, WANTED);
    bool wanted = lua_toboolean(reader->lua, -1);
    lua_pop(reader->lua, wanted ? 1 : 2);
    if (!wanted) return skip_value(reader);
    reader->missing -= depth == 1;
  }
  return read_value(reader, depth);
}

static bool has_all(const Reader *reader, int depth) {
  return reader->selects && depth == 1 && reader->missing == 0;
}

/* Moves what is above the table on the stack into it. Of two equal keys, the later one counts. */
static void store(lua_State *lua, int table, bool keyed, int stored) {
  int count = lua_gettop(lua) - table;
  for (int i = 1; i <= count; i++) {
    lua_pushvalue(lua, table + i);
    if (!keyed) lua_rawseti(lua, table, stored + i);
    if (keyed && i % 2 == 0) lua_rawset(lua, table);
  }
  lua_settop(lua, table);
}

static bool read_table(Reader *reader, bool keyed, int depth) {
  lua_State *lua = reader->lua;
  if (depth > SCAN_MAX_DEPTH || !lua_checkstack(lua, 2 * BATCH + 4)) return false;
  lua_pushnil(lua);
  int table = lua_gettop(lua);
  char closer = keyed ? '}' : ']';
  reader->at++;
  bool empty = take(reader, closer), more = !empty;
  for (int stored = 0; stored == 0 || more; stored += BATCH) {
    for (int i = 0; more && i < BATCH; i++) {
      if (!read_member(reader, keyed, depth)) return false;
      more = !has_all(reader, depth) && take(reader, ',');
    }
    if (stored == 0) {
      int count = lua_gettop(lua) - table;
      lua_createtable(lua, keyed ? 0 : count, keyed ? count / 2 : 0);
      lua_replace(lua, table);
    }
    store(lua, table, keyed, stored);
  }
  if (empty && !keyed) {
    lua_pushvalue(lua, EMPTY_ARRAY);
    lua_setmetatable(lua, table);
  }
  return empty || has_all(reader, depth) || take(reader, closer);
}

static bool read_value(Reader *reader, int depth) {
  char token = next_token(reader);
  if (token == '"') return read_string(reader);
  if (token == '{' || token == '[') return read_table(reader, token == '{', depth + 1);
  if (token == 'n') {
    lua_pushvalue(reader->lua, NULL_VALUE);
  } else if (token == 't' || token == 'f') {
    lua_pushboolean(reader->lua, token == 't');
  } else {
    return read_number(reader);
  }
  return skip_value(reader);
}

static int read_json(lua_State *lua) {
  if (lua_type(lua, TEXT) != LUA_TSTRING) return 0;
  size_t size;
  const char *text = lua_tolstring(lua, TEXT, &size);
  lua_settop(lua, WANTED_COUNT);
  Reader reader = {.lua = lua, .at = text, .end = text + size, .selects = lua_istable(lua, WANTED)};
  reader.missing = lua_tointeger(lua, WANTED_COUNT);
  lua_pushboolean(lua, true);
  bool good = read_value(&reader, 0) &&
              (has_all(&reader, 1) || (!next_token(&reader) && reader.at == reader.end));
  if (unescaped.capacity > KEPT_BYTES) buffer_free(&unescaped);
  return good ? 2 : 0;
}

int json_reader_open(lua_State *lua) {
  lua_pushcfunction(lua, read_json);
  return 1;
}
