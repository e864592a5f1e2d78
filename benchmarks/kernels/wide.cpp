#include "common.h"

#ifdef AP_TYPES
typedef ap_uint<256> T;

extern "C" void kernel(const T x[POINTS], const T coefficients[TERMS], T y[POINTS]) {
  for (int n = 0; n < POINTS; n++) {
    T total = 0;
    for (int k = 0; k < TERMS; k++) total = total * x[n] + coefficients[k];
    y[n] = total;
  }
}

#else
// Vectors run across points, each a number of nine 29-bit limbs in 64-bit lanes. A column of such
// products cannot overflow, so carries move once a step, and not after every product.
constexpr int BITS = 29, LIMBS = 9, VECTOR = 8;
constexpr uint64_t MASK = (1 << BITS) - 1;

static inline uint64_t limb_of(const uint64_t *words, int limb) {
  const int word = limb * BITS / 64, bit = limb * BITS % 64;
  uint64_t bits = words[word] >> bit;
  if (bit + BITS > 64 && word < 3) bits |= words[word + 1] << (64 - bit);
  return bits & MASK;
}

template <int COUNT>
static void evaluate(const uint64_t x[][4], const uint64_t c[TERMS][LIMBS], uint64_t y[][4]) {
  alignas(64) uint64_t point[LIMBS][VECTOR] = {}, total[LIMBS][VECTOR];
  LANES for (int n = 0; n < COUNT; n++)
    UNROLLED for (int i = 0; i < LIMBS; i++) point[i][n] = limb_of(x[n], i);
  for (int i = 0; i < LIMBS; i++) std::fill_n(total[i], VECTOR, c[0][i]);
  for (int k = 1; k < TERMS; k++)
    LANES for (int n = 0; n < VECTOR; n++) {
      uint64_t before[LIMBS], carry = 0;
      UNROLLED for (int i = 0; i < LIMBS; i++) {
        before[i] = total[i][n];
        uint64_t column = c[k][i];
        UNROLLED for (int j = 0; j <= i; j++) column += before[j] * point[i - j][n];
        column += carry;
        total[i][n] = column & MASK, carry = column >> BITS;
      }
    }
  LANES for (int n = 0; n < COUNT; n++) {
    uint64_t words[5] = {};
    UNROLLED for (int i = 0; i < LIMBS; i++) {
      const int word = i * BITS / 64, bit = i * BITS % 64;
      words[word] |= total[i][n] << bit;
      if (bit + BITS > 64) words[word + 1] |= total[i][n] >> (64 - bit);
    }
    UNROLLED for (int word = 0; word < 4; word++) y[n][word] = words[word];
  }
}

extern "C" void kernel(const uint64_t x[POINTS][4], const uint64_t coefficients[TERMS][4],
                       uint64_t y[POINTS][4]) {
  uint64_t c[TERMS][LIMBS];
  for (int k = 0; k < TERMS; k++)
    for (int i = 0; i < LIMBS; i++) c[k][i] = limb_of(coefficients[k], i);
  int n = 0;
  for (; n + VECTOR <= POINTS; n += VECTOR) evaluate<VECTOR>(x + n, c, y + n);
  evaluate<POINTS % VECTOR>(x + n, c, y + n);
}
#endif
