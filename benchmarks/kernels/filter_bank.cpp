#include "common.h"

#ifdef AP_TYPES
typedef ap_fixed<16, 2> Sample;
typedef ap_fixed<16, 2, AP_RND_CONV, AP_SAT> Sum;

extern "C" void kernel(const Sample x[SAMPLES + TAPS - 1], const Sample h[BANDS][TAPS],
                       Sum y[BANDS][SAMPLES]) {
  for (int b = 0; b < BANDS; b++)
    for (int n = 0; n < SAMPLES; n++) {
      Sum total = 0;
      for (int k = 0; k < TAPS; k++) total += x[n + k] * h[b][k];
      y[b][n] = total;
    }
}

#else
// Each sum keeps its order, so vectors run across outputs, and several hide each other's latency.
// A sum is held with 28 fraction bits, which spares two shifts a step.
constexpr int VECTOR = 16, TILE = 8 * VECTOR, ONE = 1 << 14;

static inline int32_t step(int32_t total, int32_t product) {
  int32_t exact = total + product;
  int32_t rounded = (exact + (ONE / 2 - 1) + (exact >> 14 & 1)) & -ONE;
  return std::min(std::max(rounded, -32768 * ONE), 32767 * ONE);
}

extern "C" void kernel(const int16_t *x, const int16_t h[BANDS][TAPS], int16_t y[BANDS][SAMPLES]) {
  alignas(64) int32_t wide[TILE + TAPS] = {};
  for (int n = 0; n < SAMPLES; n += TILE) {
    int count = std::min(TILE, SAMPLES - n);
    std::copy_n(x + n, count + TAPS - 1, wide);
    for (int b = 0; b < BANDS; b++) {
      int32_t tile[TILE] = {};
      for (int k = 0; k < TAPS; k++)
        UNROLLED for (int v = 0; v < TILE; v += VECTOR)
          LANES for (int i = v; i < v + VECTOR; i++) tile[i] = step(tile[i], wide[k + i] * h[b][k]);
      for (int i = 0; i < count; i++) y[b][n + i] = tile[i] >> 14;
    }
  }
}
#endif
