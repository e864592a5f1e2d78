#include "common.h"

constexpr int POINTS = 1 << STAGES, PAIRS = POINTS / 2;

#ifdef AP_TYPES
typedef ap_fixed<16, 2> T;

extern "C" void kernel(const T x_re[FRAMES][POINTS], const T x_im[FRAMES][POINTS],
                       const T w_re[PAIRS], const T w_im[PAIRS], T re[FRAMES][POINTS],
                       T im[FRAMES][POINTS]) {
  for (int f = 0; f < FRAMES; f++) {
    for (int i = 0; i < POINTS; i++) {
      ap_uint<STAGES> source = i;
      source.reverse();
      re[f][i] = x_re[f][source], im[f][i] = x_im[f][source];
    }
    for (int half = 1, groups = PAIRS; half < POINTS; half *= 2, groups /= 2)
      for (int group = 0; group < groups; group++)
        for (int k = 0; k < half; k++) {
          int a = 2 * half * group + k, b = a + half, w = k * groups;
          T t_re = re[f][b] * w_re[w] - im[f][b] * w_im[w];
          T t_im = re[f][b] * w_im[w] + im[f][b] * w_re[w];
          re[f][b] = (re[f][a] - t_re) >> 1, re[f][a] = (re[f][a] + t_re) >> 1;
          im[f][b] = (im[f][a] - t_im) >> 1, im[f][a] = (im[f][a] + t_im) >> 1;
        }
  }
}

#else
// Stockham's ordering has the same butterflies, but needs no bit reversal, and every stage reads
// two contiguous halves. Each stage's twiddles are gathered once, to be contiguous too.
struct Frame {
  alignas(64) int32_t re[POINTS], im[POINTS];
};
static Frame frames[2];
alignas(64) static int32_t turn_re[STAGES][PAIRS], turn_im[STAGES][PAIRS];  // times 4

template <int STAGE>
static void transform() {
  constexpr int HALF = 1 << STAGE;
  const Frame &in = frames[STAGE % 2];
  Frame &out = frames[1 - STAGE % 2];
  auto butterfly = [&](int group, int k) {
    int a = HALF * group + k, b = PAIRS + a, to = 2 * HALF * group + k;
    int32_t t_re = (in.re[b] * turn_re[STAGE][k] - in.im[b] * turn_im[STAGE][k]) >> 16;
    int32_t t_im = (in.re[b] * turn_im[STAGE][k] + in.im[b] * turn_re[STAGE][k]) >> 16;
    out.re[to] = (in.re[a] + t_re) >> 1, out.re[to + HALF] = (in.re[a] - t_re) >> 1;
    out.im[to] = (in.im[a] + t_im) >> 1, out.im[to + HALF] = (in.im[a] - t_im) >> 1;
  };
  if constexpr (HALF < 8) {
    LANES for (int group = 0; group < PAIRS / HALF; group++)
      UNROLLED for (int k = 0; k < HALF; k++) butterfly(group, k);
  } else {
    for (int group = 0; group < PAIRS / HALF; group++)
      LANES for (int k = 0; k < HALF; k++) butterfly(group, k);
  }
  if constexpr (STAGE + 1 < STAGES) transform<STAGE + 1>();
}

extern "C" void kernel(const int16_t x_re[FRAMES][POINTS], const int16_t x_im[FRAMES][POINTS],
                       const int16_t *w_re, const int16_t *w_im, int16_t re[FRAMES][POINTS],
                       int16_t im[FRAMES][POINTS]) {
  for (int stage = 0; stage < STAGES; stage++)
    for (int k = 0; k < 1 << stage; k++) {
      turn_re[stage][k] = 4 * w_re[k * (PAIRS >> stage)];
      turn_im[stage][k] = 4 * w_im[k * (PAIRS >> stage)];
    }
  for (int f = 0; f < FRAMES; f++) {
    std::copy_n(x_re[f], POINTS, frames[0].re);
    std::copy_n(x_im[f], POINTS, frames[0].im);
    transform<0>();
    std::copy_n(frames[STAGES % 2].re, POINTS, re[f]);
    std::copy_n(frames[STAGES % 2].im, POINTS, im[f]);
  }
}
#endif
