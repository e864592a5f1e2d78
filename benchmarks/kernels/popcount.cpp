#include "common.h"

#ifdef AP_TYPES
extern "C" void kernel(const ap_uint<64> x[BATCH][WORDS], const ap_uint<64> weights[NEURONS][WORDS],
                       const ap_uint<16> limits[NEURONS], ap_uint<1> fired[BATCH][NEURONS]) {
  for (int n = 0; n < BATCH; n++)
    for (int j = 0; j < NEURONS; j++) {
      ap_uint<16> distance = 0;
      for (int w = 0; w < WORDS; w++) {
        ap_uint<64> differing = x[n][w] ^ weights[j][w];
        for (int bit = 0; bit < 64; bit++) distance += differing[bit];
      }
      fired[n][j] = distance < limits[j];
    }
}

#else
#include <bit>

// Weights are transposed a panel at a time, so vectors run across neurons and need no reduction.
constexpr int VECTOR = 8, TILE = 8 * VECTOR;

extern "C" void kernel(const uint64_t x[BATCH][WORDS], const uint64_t weights[NEURONS][WORDS],
                       const uint16_t limits[NEURONS], uint8_t fired[BATCH][NEURONS]) {
  alignas(64) uint64_t panel[WORDS][TILE] = {};
  for (int j = 0; j < NEURONS; j += TILE) {
    const int count = NEURONS % TILE ? std::min(TILE, NEURONS - j) : TILE;
    for (int i = 0; i < count; i++)
      for (int w = 0; w < WORDS; w++) panel[w][i] = weights[j + i][w];
    for (int n = 0; n < BATCH; n++) {
      uint64_t tile[TILE] = {};
      for (int w = 0; w < WORDS; w++)
        UNROLLED for (int v = 0; v < TILE; v += VECTOR)
          LANES for (int i = v; i < v + VECTOR; i++)
            tile[i] += std::popcount(x[n][w] ^ panel[w][i]);
      LANES for (int i = 0; i < count; i++) fired[n][j + i] = uint16_t(tile[i]) < limits[j + i];
    }
  }
}
#endif
