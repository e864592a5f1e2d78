#include "common.h"

#ifdef AP_TYPES
typedef ap_uint<8> Pixel;
typedef ap_int<11> Slope;

extern "C" void kernel(const Pixel rgb[HEIGHT][WIDTH][3], Pixel edges[HEIGHT - 2][WIDTH - 2]) {
  static const ap_int<3> across[3][3] = {{-1, 0, 1}, {-2, 0, 2}, {-1, 0, 1}};
  static Pixel luma[HEIGHT][WIDTH];
  for (int y = 0; y < HEIGHT; y++)
    for (int x = 0; x < WIDTH; x++)
      luma[y][x] = (77 * rgb[y][x][0] + 150 * rgb[y][x][1] + 29 * rgb[y][x][2]) >> 8;
  for (int y = 0; y < HEIGHT - 2; y++)
    for (int x = 0; x < WIDTH - 2; x++) {
      Slope gx = 0, gy = 0;
      for (int i = 0; i < 3; i++)
        for (int j = 0; j < 3; j++) {
          gx += luma[y + i][x + j] * across[i][j];
          gy += luma[y + i][x + j] * across[j][i];
        }
      ap_uint<11> size = (gx < 0 ? Slope(-gx) : gx) + (gy < 0 ? Slope(-gy) : gy);
      edges[y][x] = size > 255 ? Pixel(255) : Pixel(size);
    }
}

#else
// One pass over the frame in 16-bit lanes, with three rows of luma that stay in the cache.
static inline int16_t magnitude(int16_t slope) { return std::max(slope, int16_t(-slope)); }

extern "C" void kernel(const uint8_t rgb[HEIGHT][WIDTH][3], uint8_t edges[HEIGHT - 2][WIDTH - 2]) {
  alignas(64) int16_t luma[3][round_up(WIDTH, 32)];
  for (int y = 0; y < HEIGHT; y++) {
    int16_t *top = luma[(y + 1) % 3], *middle = luma[(y + 2) % 3], *bottom = luma[y % 3];
    LANES for (int x = 0; x < WIDTH; x++)
      bottom[x] = uint16_t(77 * rgb[y][x][0] + 150 * rgb[y][x][1] + 29 * rgb[y][x][2]) >> 8;
    if (y < 2) continue;
    LANES for (int x = 0; x < WIDTH - 2; x++) {
      int16_t falling = bottom[x + 2] - top[x], rising = top[x + 2] - bottom[x];
      int16_t gx = falling + rising + 2 * (middle[x + 2] - middle[x]);
      int16_t gy = falling - rising + 2 * (bottom[x + 1] - top[x + 1]);
      edges[y - 2][x] = std::min<int16_t>(magnitude(gx) + magnitude(gy), 255);
    }
  }
}
#endif
