#include "common.h"

#ifdef AP_TYPES
typedef ap_fixed<16, 2> Sample;

extern "C" void kernel(const Sample x[SAMPLES + TAPS - 1], const Sample h[TAPS],
                       Sample y[SAMPLES]) {
  for (int n = 0; n < SAMPLES; n++) {
    ap_fixed<32, 4> total = 0;
    for (int k = 0; k < TAPS; k++) total += x[n + TAPS - 1 - k] * h[k];
    y[n] = total;
  }
}

#else
// A tile of outputs stays in registers, and samples are widened once, a run at a time. This beats
// a dot product for each output, whose final reduction costs more than its paired multiplies save.
constexpr int VECTOR = 16, TILE = 8 * VECTOR, RUN = 16 * TILE;

extern "C" void kernel(const int16_t *__restrict x, const int16_t *h, int16_t *__restrict y) {
  alignas(64) int32_t reversed[TAPS], wide[RUN + TAPS];
  std::reverse_copy(h, h + TAPS, reversed);
  int n = 0;
  while (int run = std::min(RUN, (SAMPLES - n) / TILE * TILE)) {
    std::copy_n(x + n, run + TAPS - 1, wide);
    for (int at = 0; at < run; at += TILE, n += TILE) {
      int32_t tile[TILE] = {};
      for (int k = 0; k < TAPS; k++) {
        const int32_t *window = wide + at + k;
        UNROLLED for (int v = 0; v < TILE; v += VECTOR)
          LANES for (int i = v; i < v + VECTOR; i++) tile[i] += window[i] * reversed[k];
      }
      int16_t *outputs = y + n;
      for (int i = 0; i < TILE; i++) outputs[i] = tile[i] >> 14;
    }
  }
  for (; n < SAMPLES; n++) {
    const int16_t *window = x + n;
    int32_t total = 0;
    for (int k = 0; k < TAPS; k++) total += window[k] * reversed[k];
    y[n] = total >> 14;
  }
}
#endif
