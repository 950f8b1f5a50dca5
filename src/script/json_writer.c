#include "script/json_writer.h"

#include <lauxlib.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/json_text.h"

enum { MAX_DEPTH = 1000, STACK_PER_LEVEL = 8, NUMBER_BYTES = 32, KEPT_BYTES = 1 << 20 };

/* A key of an object that is being written. */
typedef struct {
  const char *string; /* its table keeps it alive; NULL for a number */
  union {
    size_t string_size;
    double number;
  };
  size_t start, size; /* in `quoted_keys` */
} Key;

/* Static, so that an error leaks nothing. Only the script thread comes here. */
static Buffer text, keys, quoted_keys;
static bool indented;

static void put_value(lua_State *lua, int depth);

static void put_byte(char byte) {
  *buffer_reserve(&text, 1) = byte;
  text.size++;
}

static void put_line(int depth) {
  if (!indented) return;
  put_byte('\n');
  for (int i = 0; i < depth; i++) buffer_append(&text, "  ", 2);
}

static void put_separator(bool first, int depth) {
  if (!first) put_byte(',');
  put_line(depth);
}

/* Adds the key on top of the stack to `keys`. */
static void note_key(lua_State *lua) {
  Key key = {.start = quoted_keys.size};
  if (lua_type(lua, -1) == LUA_TSTRING) {
    key.string = lua_tolstring(lua, -1, &key.string_size);
    buffer_append_json(&quoted_keys, key.string, key.string_size);
  } else if (lua_type(lua, -1) == LUA_TNUMBER) {
    key.number = lua_tonumber(lua, -1);
    lua_pushvalue(lua, -1); /* converting the key itself would break the iteration */
    buffer_printf(&quoted_keys, "\"%s\"", lua_tostring(lua, -1));
    lua_pop(lua, 1);
  } else {
    luaL_error(lua, "a %s cannot be a key in JSON", luaL_typename(lua, -1));
  }
  key.size = quoted_keys.size - key.start;
  buffer_append(&keys, &key, sizeof key);
}

static int by_text(const void *left, const void *right) {
  const Key *a = left, *b = right;
  int order = memcmp(quoted_keys.data + a->start, quoted_keys.data + b->start,
                     (a->size < b->size ? a->size : b->size) - 1);
  return order ? order : (a->size > b->size) - (a->size < b->size);
}

static void note_listed_keys(lua_State *lua, int shape) {
  lua_getfield(lua, shape, "keys");
  int count = (int)lua_objlen(lua, -1);
  for (int i = 1; i <= count; i++, lua_pop(lua, 1)) {
    lua_rawgeti(lua, -1, i);
    note_key(lua);
  }
  lua_pop(lua, 1);
}

static bool is_in_set(lua_State *lua, int set) {
  lua_pushvalue(lua, -1);
  lua_rawget(lua, set);
  bool found = lua_toboolean(lua, -1);
  lua_pop(lua, 1);
  return found;
}

/* `skipped` is a set's stack index, or 0. */
static void note_sorted_keys(lua_State *lua, int object, int skipped) {
  size_t base = keys.size;
  for (lua_pushnil(lua); lua_next(lua, object);) {
    lua_pop(lua, 1);
    if (!skipped || !is_in_set(lua, skipped)) note_key(lua);
  }
  size_t count = (keys.size - base) / sizeof(Key);
  if (count > 1) qsort(keys.data + base, count, sizeof(Key), by_text);
}

static void put_member(lua_State *lua, int object, Key key, int depth) {
  buffer_append(&text, quoted_keys.data + key.start, key.size);
  put_byte(':');
  if (indented) put_byte(' ');
  if (key.string)
    lua_pushlstring(lua, key.string, key.string_size);
  else
    lua_pushnumber(lua, key.number);
  lua_rawget(lua, object);
  put_value(lua, depth);
}

static bool has_field(lua_State *lua, int table, const char *name) {
  lua_pushstring(lua, name);
  lua_rawget(lua, table);
  bool found = !lua_isnil(lua, -1);
  lua_pop(lua, 1);
  return found;
}

/* The keys are put in order first, so that a value of megabytes is written only once. */
static void put_object(lua_State *lua, int object, bool shaped, int depth) {
  size_t base = keys.size, quoted_base = quoted_keys.size;
  if (shaped) {
    note_listed_keys(lua, object + 1);
    lua_getfield(lua, object + 1, "listed");
  }
  note_sorted_keys(lua, object, shaped ? object + 2 : 0);
  put_byte('{');
  for (size_t at = base; at < keys.size; at += sizeof(Key)) {
    put_separator(at == base, depth + 1);
    put_member(lua, object, *(Key *)(keys.data + at), depth + 1);
  }
  if (keys.size > base) put_line(depth);
  put_byte('}');
  keys.size = base;
  quoted_keys.size = quoted_base;
}

/* Negative for an object. A few holes are nulls; a sparse table, such as a logit bias, is an
 * object. */
static int array_length(lua_State *lua, int table, bool marked) {
  double count = 0, highest = 0;
  for (lua_pushnil(lua); lua_next(lua, table); lua_pop(lua, 1), count++) {
    double key = lua_type(lua, -2) == LUA_TNUMBER ? lua_tonumber(lua, -2) : 0;
    if (!(key >= 1 && key < 1e9) || key != (int)key) {
      lua_pop(lua, 2);
      return -1;
    }
    if (key > highest) highest = key;
  }
  return marked || (count > 0 && highest <= 2 * count) ? (int)highest : -1;
}

static void put_array(lua_State *lua, int array, int length, int depth) {
  bool nested = false;
  put_byte('[');
  for (int i = 1; i <= length; i++) {
    lua_rawgeti(lua, array, i);
    if (i == 1) nested = lua_istable(lua, -1);
    if (i > 1) put_byte(',');
    if (nested) put_line(depth + 1);
    if (i > 1 && indented && !nested) put_byte(' ');
    put_value(lua, depth + 1);
  }
  if (nested) put_line(depth);
  put_byte(']');
}

static void put_table(lua_State *lua, int depth) {
  if (depth >= MAX_DEPTH || !lua_checkstack(lua, STACK_PER_LEVEL)) {
    luaL_error(
        lua, "a table holds itself, or is nested over 1,000 deep, so it cannot be written as JSON");
  }
  int table = lua_gettop(lua);
  bool has_metatable = lua_getmetatable(lua, table);
  bool shaped = has_metatable && has_field(lua, table + 1, "listed");
  int length =
      shaped ? -1
             : array_length(lua, table, has_metatable && has_field(lua, table + 1, "is_array"));
  if (length >= 0) {
    put_array(lua, table, length, depth);
  } else {
    put_object(lua, table, shaped, depth);
  }
  lua_settop(lua, table);
}

/* Writes the value on top of the stack, and pops it. */
static void put_value(lua_State *lua, int depth) {
  int type = lua_type(lua, -1);
  if (type == LUA_TSTRING) {
    size_t size;
    const char *string = lua_tolstring(lua, -1, &size);
    buffer_append_json(&text, string, size);
  } else if (type == LUA_TNUMBER) {
    char *end = buffer_reserve(&text, NUMBER_BYTES);
    text.size += bl_json_number(end, lua_tonumber(lua, -1));
  } else if (type == LUA_TBOOLEAN) {
    buffer_append_text(&text, lua_toboolean(lua, -1) ? "true" : "false");
  } else if (type == LUA_TTABLE) {
    put_table(lua, depth);
  } else if (type == LUA_TNIL || (type == LUA_TLIGHTUSERDATA && !lua_touserdata(lua, -1))) {
    buffer_append(&text, "null", 4);
  } else {
    luaL_error(lua, "a %s cannot be written as JSON", lua_typename(lua, type));
  }
  lua_pop(lua, 1);
}

static int write_json(lua_State *lua) {
  indented = lua_toboolean(lua, 2);
  text.size = keys.size = quoted_keys.size = 0;
  lua_settop(lua, 1);
  put_value(lua, 0);
  lua_pushlstring(lua, text.data, text.size);
  if (text.capacity > KEPT_BYTES) buffer_free(&text);
  return 1;
}

int json_writer_open(lua_State *lua) {
  lua_pushcfunction(lua, write_json);
  return 1;
}
