#include "matrix_elements/backends/cuda/emulator/streams.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static _Thread_local fpe_me_error last_fault;

cuda_result fault_note(cuda_result result, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(last_fault.message, sizeof last_fault.message, format, arguments);
  va_end(arguments);
  return result;
}

const char *fault_description(void) {
  return last_fault.message;
}

/* ---- Objects ---- */

static object *objects;

object *object_create(object_kind kind) {
  object *o = malloc(sizeof *o);
  if (o) {
    *o = (object){.next = objects, .kind = kind};
    objects = o;
  }
  return o;
}

void object_destroy(object *o) {
  object **link = &objects;
  while (*link != o)
    link = &(*link)->next;
  *link = o->next;
  free(o);
}

size_t objects_count(void) {
  size_t count = 0;
  for (const object *o = objects; o; o = o->next)
    count++;
  return count;
}

size_t objects_device_bytes(void) {
  size_t bytes = 0;
  for (const object *o = objects; o; o = o->next)
    bytes += o->kind == DEVICE_MEMORY ? o->memory.size : 0;
  return bytes;
}

object *object_find(object_kind kind, const void *handle) {
  object *o = objects;
  while (o && (o != handle || o->kind != kind))
    o = o->next;
  return o;
}

/* What is found moves to the front, since a kernel keeps to a few allocations. */
object *object_holding(object_kind kind, const void *address, size_t size) {
  for (object **link = &objects, *o; (o = *link); link = &o->next)
    if (o->kind == kind && region_holds(&o->memory, address, size)) {
      *link = o->next;
      o->next = objects;
      return objects = o;
    }
  return NULL;
}

static region *region_find(const void *address, size_t size) {
  object *o = object_holding(DEVICE_MEMORY, address, size);
  return o ? &o->memory : NULL;
}

/* ---- Work ---- */

/* Of all streams, oldest first. */
static command *commands;
static uint64_t command_count;

cuda_result command_add(command c) {
  command **link = &commands;
  while (*link)
    link = &(*link)->next;
  if (!(*link = malloc(sizeof c))) {
    free(c.grid.parameter);
    return fault_note(RESULT_OUT_OF_MEMORY, "the host is out of memory");
  }
  c.number = ++command_count;
  c.grid.region_find = region_find;
  if (c.kind == WAIT)
    c.awaited = c.subject->event.recorded;
  if (c.kind == RECORD)
    c.subject->event.recorded = c.number;
  **link = c;
  return RESULT_SUCCESS;
}

static cuda_result copy_run(const command *c) {
  const void *device = c->kind == COPY_OUT ? c->from : c->to;
  const char *fault = region_copy(region_find(device, c->size), device, c->size,
                                  c->kind == COPY_OUT ? ACCESS_READ : ACCESS_WRITE);
  if (fault)
    return fault_note(RESULT_LAUNCH_FAILED, "a copy reads %zu bytes at %p, but %s", c->size, device,
                      fault);
  if (c->kind == FILL)
    for (size_t i = 0; i < c->size / sizeof c->fill; i++)
      ((unsigned *)c->to)[i] = c->fill;
  else
    memcpy(c->to, c->from, c->size);
  return RESULT_SUCCESS;
}

static cuda_result stream_run(const object *stream, uint64_t last);

static cuda_result command_run(const command *c) {
  struct timespec now;
  switch (c->kind) {
  case LAUNCH:
    return grid_run(&c->grid, &last_fault) == FPE_ME_OK ? RESULT_SUCCESS : RESULT_LAUNCH_FAILED;
  case RECORD:
    clock_gettime(CLOCK_MONOTONIC, &now);
    c->subject->event.reached = c->number;
    c->subject->event.seconds = (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
    return RESULT_SUCCESS;
  case WAIT:
    for (const command *other = commands; other; other = other->next)
      if (other->number == c->awaited)
        return stream_run(other->stream, other->number);
    return RESULT_SUCCESS;
  default:
    return copy_run(c);
  }
}

/* After a fault, the rest is dropped. */
static cuda_result stream_run(const object *stream, uint64_t last) {
  cuda_result result = RESULT_SUCCESS;
  for (command **link = &commands, *c; (c = *link) && c->number <= last;) {
    if (c->stream != stream) {
      link = &c->next;
      continue;
    }
    *link = c->next;
    result = result == RESULT_SUCCESS ? command_run(c) : result;
    free(c->grid.parameter);
    free(c);
    link = &commands;
  }
  return result;
}

cuda_result stream_drain(const object *stream) {
  return stream_run(stream, command_count);
}

bool object_is_busy(const object *o) {
  for (const command *c = commands; c; c = c->next)
    if (c->stream == o || (c->subject == o && c->kind != WAIT) ||
        region_holds(&o->memory, c->to, 1) || region_holds(&o->memory, c->from, 1))
      return true;
  return false;
}

/* Whether `earlier` is done before anything that follows command number `last` in a stream. */
static bool precedes(const command *earlier, const object *stream, uint64_t last) {
  if (earlier->stream == stream)
    return earlier->number <= last;
  for (const command *wait = earlier; wait && wait->number <= last; wait = wait->next)
    for (const command *c = earlier; wait->stream == stream && c != wait; c = c->next)
      if (c->number == wait->awaited && precedes(earlier, c->stream, c->number))
        return true;
  return false;
}

bool launch_may_overlap(const object *module, const object *stream) {
  for (const command *c = commands; c; c = c->next)
    if (c->subject == module && !precedes(c, stream, command_count))
      return true;
  return false;
}
