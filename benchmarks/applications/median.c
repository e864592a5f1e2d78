#include <stdint.h>

static uint8_t min(uint8_t a, uint8_t b) { return a < b ? a : b; }
static uint8_t max(uint8_t a, uint8_t b) { return a > b ? a : b; }
static uint8_t middle(uint8_t a, uint8_t b, uint8_t c) { return max(min(a, b), min(max(a, b), c)); }

void kernel(const uint8_t frame[HEIGHT + 2][WIDTH + 2], uint8_t out[HEIGHT][WIDTH]) {
  for (int y = 0; y < HEIGHT; y++)
    for (int x = 0; x < WIDTH; x++) {
      uint8_t low[3], mid[3], high[3];
      for (int k = 0; k < 3; k++) {
        uint8_t a = frame[y][x + k], b = frame[y + 1][x + k], c = frame[y + 2][x + k];
        low[k] = min(min(a, b), c);
        mid[k] = middle(a, b, c);
        high[k] = max(max(a, b), c);
      }
      out[y][x] = middle(max(max(low[0], low[1]), low[2]), middle(mid[0], mid[1], mid[2]),
                         min(min(high[0], high[1]), high[2]));
    }
}
