#include "common.h"

#ifdef AP_TYPES
typedef ap_fixed<16, 8> T;

extern "C" void kernel(const T a[ROWS][DEPTH], const T b[DEPTH][COLUMNS], T out[ROWS][COLUMNS]) {
  for (int i = 0; i < ROWS; i++)
    for (int j = 0; j < COLUMNS; j++) {
      T total = 0;
      for (int k = 0; k < DEPTH; k++) total += a[i][k] * b[k][j];
      out[i][j] = total;
    }
}

#else
// With b = 256 * high + low, (a * b) >> 8 is a * high + ((a * 256 * low) >> 16): the low half of
// one 16-bit product and the high half of another, so every lane stays 16 bits wide.
constexpr int VECTOR = 32, TILE_ROWS = 8;

template <int COUNT>
static void rows_of_panel(const int16_t a[][DEPTH], const int16_t high[][VECTOR],
                          const int16_t low[][VECTOR], int16_t *out, int width) {
  uint16_t tile[TILE_ROWS][VECTOR] = {};
  for (int k = 0; k < DEPTH; k++)
    UNROLLED for (int i = 0; i < COUNT; i++)
      LANES for (int j = 0; j < VECTOR; j++)
        tile[i][j] += uint16_t(a[i][k] * high[k][j]) + uint16_t(a[i][k] * low[k][j] >> 16);
  for (int i = 0; i < COUNT; i++) std::memcpy(out + i * COLUMNS, tile[i], 2 * width);
}

template <int WIDTH>
static void panel(const int16_t a[][DEPTH], const int16_t *b, int16_t *out) {
  alignas(64) static int16_t high[DEPTH][VECTOR], low[DEPTH][VECTOR];
  for (int k = 0; k < DEPTH; k++)
    LANES for (int j = 0; j < WIDTH; j++) {
      high[k][j] = (b[k * COLUMNS + j] >> 8) + (b[k * COLUMNS + j] >> 7 & 1);
      low[k][j] = b[k * COLUMNS + j] << 8;
    }
  int i = 0;
  for (; i + TILE_ROWS <= ROWS; i += TILE_ROWS)
    rows_of_panel<TILE_ROWS>(a + i, high, low, out + i * COLUMNS, WIDTH);
  rows_of_panel<ROWS % TILE_ROWS>(a + i, high, low, out + i * COLUMNS, WIDTH);
}

extern "C" void kernel(const int16_t a[ROWS][DEPTH], const int16_t *b, int16_t *out) {
  int j = 0;
  for (; j + VECTOR <= COLUMNS; j += VECTOR) panel<VECTOR>(a, b + j, out + j);
  if (j < COLUMNS) panel<COLUMNS % VECTOR>(a, b + j, out + j);
}
#endif
