#include "script/json_writer.h"

#include <lauxlib.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/json_text.h"

enum { MAX_DEPTH = 1000, STACK_PER_LEVEL = 8, NUMBER_BYTES = 32, KEPT_BYTES = 1 << 20 };

/* Where an object's member lies in the text, from its opening quote. */
typedef struct {
  size_t start, key_size, size;
} Member;

/* Static, so that an error leaks nothing. Only the script thread comes here. */
static Buffer text, members, reordered;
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

/* Writes the key and the value on top of the stack, and pops the value. Returns the key's size. */
static size_t put_member(lua_State *lua, int depth) {
  size_t start = text.size, size;
  lua_pushvalue(lua, -2); /* converting the key itself would break the iteration */
  const char *key = lua_tolstring(lua, -1, &size);
  if (!key) luaL_error(lua, "a %s cannot be a key in JSON", luaL_typename(lua, -1));
  buffer_append_json(&text, key, size);
  lua_pop(lua, 1);
  size_t key_size = text.size - start - 1;
  put_byte(':');
  if (indented) put_byte(' ');
  put_value(lua, depth);
  return key_size;
}

static int by_key(const void *left, const void *right) {
  const Member *a = left, *b = right;
  int order = memcmp(text.data + a->start, text.data + b->start,
                     a->key_size < b->key_size ? a->key_size : b->key_size);
  return order ? order : (a->key_size > b->key_size) - (a->key_size < b->key_size);
}

/* Writes them as they come, and then moves the text into order. `skipped` is a set's stack index.
 */
static bool put_sorted_members(lua_State *lua, int object, int skipped, bool first, int depth) {
  size_t base = members.size, start = text.size;
  for (lua_pushnil(lua); lua_next(lua, object);) {
    if (skipped) {
      lua_pushvalue(lua, -2);
      lua_rawget(lua, skipped);
      bool listed = lua_toboolean(lua, -1);
      lua_pop(lua, listed ? 2 : 1);
      if (listed) continue;
    }
    Member member = {.start = text.size};
    member.key_size = put_member(lua, depth);
    member.size = text.size - member.start;
    buffer_append(&members, &member, sizeof member);
  }
  size_t count = (members.size - base) / sizeof(Member);
  if (!count) return first;
  Member *list = (Member *)(members.data + base);
  qsort(list, count, sizeof *list, by_key);
  reordered.size = 0;
  buffer_append(&reordered, text.data + start, text.size - start);
  text.size = start;
  for (size_t i = 0; i < count; i++) {
    put_separator(first && i == 0, depth);
    buffer_append(&text, reordered.data + list[i].start - start, list[i].size);
  }
  members.size = base;
  return false;
}

/* Writes the members that a shape lists. Returns whether there was none. */
static bool put_listed_members(lua_State *lua, int object, int depth) {
  lua_getfield(lua, object + 1, "keys");
  int count = (int)lua_objlen(lua, -1);
  for (int i = 1; i <= count; i++) {
    lua_rawgeti(lua, -1, i);
    lua_pushvalue(lua, -1);
    lua_rawget(lua, object);
    put_separator(i == 1, depth);
    put_member(lua, depth);
    lua_pop(lua, 1);
  }
  lua_pop(lua, 1);
  return !count;
}

static bool has_field(lua_State *lua, int table, const char *name) {
  lua_pushstring(lua, name);
  lua_rawget(lua, table);
  bool found = !lua_isnil(lua, -1);
  lua_pop(lua, 1);
  return found;
}

static void put_object(lua_State *lua, int object, bool shaped, int depth) {
  put_byte('{');
  bool empty = !shaped || put_listed_members(lua, object, depth + 1);
  if (shaped) lua_getfield(lua, object + 1, "listed");
  empty = put_sorted_members(lua, object, shaped ? object + 2 : 0, empty, depth + 1);
  if (!empty) put_line(depth);
  put_byte('}');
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
  text.size = members.size = 0;
  lua_settop(lua, 1);
  put_value(lua, 0);
  lua_pushlstring(lua, text.data, text.size);
  if (text.capacity > KEPT_BYTES) {
    buffer_free(&text);
    buffer_free(&reordered);
  }
  return 1;
}

int json_writer_open(lua_State *lua) {
  lua_pushcfunction(lua, write_json);
  return 1;
}
