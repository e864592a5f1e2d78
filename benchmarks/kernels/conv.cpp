#include "common.h"

constexpr int ROWS = HEIGHT - TAPS + 1, COLUMNS = WIDTH - TAPS + 1;

#ifdef AP_TYPES
typedef ap_fixed<26, 6> T;

extern "C" void kernel(const T image[BATCH][CHANNELS][HEIGHT][WIDTH],
                       const T weights[FILTERS][CHANNELS][TAPS][TAPS],
                       T out[BATCH][FILTERS][ROWS][COLUMNS]) {
  for (int n = 0; n < BATCH; n++)
    for (int f = 0; f < FILTERS; f++)
      for (int y = 0; y < ROWS; y++)
        for (int x = 0; x < COLUMNS; x++) {
          T total = 0;
          for (int c = 0; c < CHANNELS; c++)
            for (int dy = 0; dy < TAPS; dy++)
              for (int dx = 0; dx < TAPS; dx++)
                total += image[n][c][y + dy][x + dx] * weights[f][c][dy][dx];
          out[n][f][y][x] = total;
        }
}

#else
// Vectors run along the flattened image, whatever its width, and the sums that straddle two rows
// are dropped. Operands are widened once, and a tile of sums stays in registers.
constexpr int VECTOR = 8, TILE_VECTORS = 4, TILE_FILTERS = 4, TILE = VECTOR * TILE_VECTORS;
constexpr int PLANE = HEIGHT * WIDTH, SPAN = round_up((ROWS - 1) * WIDTH + COLUMNS, TILE);
constexpr int WINDOW = CHANNELS * TAPS * TAPS;

extern "C" void kernel(const int32_t image[BATCH][CHANNELS * PLANE],
                       const int32_t weights[FILTERS][WINDOW],
                       int32_t out[BATCH][FILTERS][ROWS][COLUMNS]) {
  alignas(64) static int64_t pixels[CHANNELS * PLANE + TILE];
  alignas(64) static int64_t wide[round_up(FILTERS, TILE_FILTERS)][WINDOW];
  alignas(64) static int32_t sums[TILE_FILTERS][SPAN];
  static int offsets[WINDOW];
  for (int k = 0; k < WINDOW; k++)
    offsets[k] = k / (TAPS * TAPS) * PLANE + k / TAPS % TAPS * WIDTH + k % TAPS;
  std::copy_n(weights[0], FILTERS * WINDOW, wide[0]);

  for (int n = 0; n < BATCH; n++) {
    std::copy_n(image[n], CHANNELS * PLANE, pixels);
    for (int f0 = 0; f0 < FILTERS; f0 += TILE_FILTERS) {
      for (int p = 0; p < SPAN; p += TILE) {
        uint64_t tile[TILE_FILTERS][TILE] = {};
        for (int k = 0; k < WINDOW; k++) {
          const int64_t *run = pixels + p + offsets[k];
          UNROLLED for (int f = 0; f < TILE_FILTERS; f++)
            UNROLLED for (int v = 0; v < TILE; v += VECTOR)
              LANES for (int i = v; i < v + VECTOR; i++)
                tile[f][i] += uint64_t(run[i] * wide[f0 + f][k]) >> 20;
        }
        UNROLLED for (int f = 0; f < TILE_FILTERS; f++)
          for (int i = 0; i < TILE; i++) sums[f][p + i] = int32_t(tile[f][i] << 6) >> 6;
      }
      for (int f = 0; f < std::min(TILE_FILTERS, FILTERS - f0); f++)
        for (int y = 0; y < ROWS; y++)
          std::memcpy(out[n][f0 + f][y], sums[f] + y * WIDTH, sizeof out[0][0][0]);
    }
  }
}
#endif
