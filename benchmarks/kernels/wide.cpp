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
// Of the sixteen products of 64-bit limbs, ten reach the result, and four only with a low half.
typedef unsigned __int128 Double;
struct Number {
  uint64_t limb[4];
};

static inline Double join(uint64_t low, uint64_t high) { return Double(high) << 64 | low; }

static inline Number multiply_add(const Number &left, const Number &right, const Number &addend) {
  const uint64_t *a = left.limb, *b = right.limb, *c = addend.limb;
  Double first = Double(a[0]) * b[0] + c[0];
  Double second = Double(a[0]) * b[1] + c[1] + uint64_t(first >> 64);
  Double third = Double(a[1]) * b[0] + uint64_t(second);
  Double top = join(c[2], c[3] + a[0] * b[3] + a[1] * b[2] + a[2] * b[1] + a[3] * b[0]);
  top += Double(a[0]) * b[2] + Double(a[1]) * b[1] + Double(a[2]) * b[0];
  top += (second >> 64) + (third >> 64);
  return {uint64_t(first), uint64_t(third), uint64_t(top), uint64_t(top >> 64)};
}

extern "C" void kernel(const Number *x, const Number *coefficients, Number *y) {
  for (int n = 0; n < POINTS; n++) {
    Number total = coefficients[0];
    for (int k = 1; k < TERMS; k++) total = multiply_add(total, x[n], coefficients[k]);
    y[n] = total;
  }
}
#endif
