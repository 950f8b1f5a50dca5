#include "store/canvas.h"

#include <math.h>
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STBI_WRITE_NO_STDIO
#include <stb_easy_font.h>
#include <stb_image_write.h>

enum { MAX_STROKES = 1024 };

void bl_canvas_fill(BlCanvas *canvas, double left, double top, double width, double height,
                    unsigned colour) {
  unsigned char pixel[3] = {colour >> 16, colour >> 8, colour};
  for (size_t y = (size_t)fmax(top, 0); (double)y < fmin(top + height, canvas->height); y++) {
    for (size_t x = (size_t)fmax(left, 0); (double)x < fmin(left + width, canvas->width); x++) {
      memcpy(canvas->rgb + 3 * (y * canvas->width + x), pixel, sizeof pixel);
    }
  }
}

void bl_canvas_write(BlCanvas *canvas, const char *text, double x, double top, double anchor,
                     unsigned colour) {
  /* The font gives each stroke as four corners, clockwise from the top left, of four floats. */
  float strokes[MAX_STROKES][4][4];
  float left = floorf((float)(x - stb_easy_font_width((char *)text) * anchor));
  int count =
      stb_easy_font_print(left, floorf((float)top), (char *)text, NULL, strokes, sizeof strokes);
  for (int i = 0; i < count; i++) {
    const float *from = strokes[i][0], *to = strokes[i][2];
    bl_canvas_fill(canvas, from[0], from[1], to[0] - from[0], to[1] - from[1], colour);
  }
}

unsigned char *bl_canvas_png(const BlCanvas *canvas, int *size) {
  return stbi_write_png_to_mem(canvas->rgb, 0, canvas->width, canvas->height, 3, size);
}
