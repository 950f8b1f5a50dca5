#include "script/json_reader.h"

#include <lauxlib.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/json_text.h"
#include "store/scan.h"

/* The arguments' places on the stack. */
enum { TEXT = 1, EMPTY_ARRAY, NULL_VALUE, WANTED, WANTED_COUNT, LENIENT };

/* So many members wait on the stack, so that most tables are made at their final size. Deep
 * tables go without, since the stack has 8,000 places. */
enum { BATCH = 32, MAX_BATCH_DEPTH = 32, MAX_LENIENT_DEPTH = 1000 };
enum { EXACT_DIGITS = 15, KEPT_BYTES = 1 << 21 };

/* The text ends in a NUL, which is no part of any token. So only long steps need look at `end`. */
typedef struct {
  lua_State *lua;
  const char *at, *end;
  bool selects, lenient;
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

/* Passes an escape or a bare control code. Returns the end of what it wrote, or NULL. */
static char *read_escape(Reader *reader, char *out) {
  if (*reader->at == '\\') return json_read_escape(&reader->at, reader->end, out, reader->lenient);
  *out = *reader->at++;
  return reader->lenient ? out + 1 : NULL;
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
  while (*reader->at != '"' && *reader->at && (out = read_escape(reader, out))) {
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
  lua_pushnumber(reader->lua, strtod(start, (char **)&at));
  if (!reader->lenient) return skip_value(reader);
  reader->at = at;
  return at > start && strchr("+-0123456789iInN", *start);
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
  int max_depth = reader->lenient ? MAX_LENIENT_DEPTH : SCAN_MAX_DEPTH;
  int batch = depth > MAX_BATCH_DEPTH ? 1 : BATCH;
  if (depth > max_depth || !lua_checkstack(lua, 2 * BATCH + 4)) return false;
  lua_pushnil(lua);
  int table = lua_gettop(lua);
  char closer = keyed ? '}' : ']';
  reader->at++;
  bool empty = take(reader, closer), more = !empty;
  for (int stored = 0; stored == 0 || more; stored += batch) {
    for (int i = 0; more && i < batch; i++) {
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
  if (token == 'n' && reader->at[1] == 'u') {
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
  lua_settop(lua, LENIENT);
  Reader reader = {.lua = lua, .at = text, .end = text + size, .selects = lua_istable(lua, WANTED)};
  reader.missing = lua_tointeger(lua, WANTED_COUNT);
  reader.lenient = lua_toboolean(lua, LENIENT);
  bool may_end_at_nul = reader.lenient && size > 1 && text[1]; /* else it is UTF-16 */
  lua_pushboolean(lua, true);
  bool good = read_value(&reader, 0) &&
              (has_all(&reader, 1) ||
               (!next_token(&reader) && (may_end_at_nul || reader.at == reader.end)));
  if (unescaped.capacity > KEPT_BYTES) buffer_free(&unescaped);
  return good ? 2 : 0;
}

int json_reader_open(lua_State *lua) {
  lua_pushcfunction(lua, read_json);
  return 1;
}
