#include "common.h"

constexpr int START = 79594;

#ifdef AP_TYPES
typedef ap_fixed<20, 3> T;

extern "C" void kernel(const T theta[ANGLES], const T arctan[STEPS], T cos[ANGLES], T sin[ANGLES]) {
  const T start = START / 131072.0;
  for (int n = 0; n < ANGLES; n++) {
    T x = start, y = 0, z = theta[n];
    for (int k = 0; k < STEPS; k++) {
      T dx = y >> k, dy = x >> k;
      if (z >= 0) {
        x -= dx, y += dy, z -= arctan[k];
      } else {
        x += dx, y -= dy, z += arctan[k];
      }
    }
    cos[n] = x, sin[n] = y;
  }
}

#else
// Vectors run across angles, several at once to hide the steps' latency. x and y cannot overflow,
// and z sits in the top 20 bits, where it wraps for nothing.
constexpr int VECTOR = 16, TILE = 4 * VECTOR;

template <int COUNT>
static void rotate(const int32_t *theta, const int32_t *arctan, int32_t *cos, int32_t *sin) {
  int32_t x[TILE], y[TILE], z[TILE];
  for (int i = 0; i < TILE; i++) x[i] = START, y[i] = 0, z[i] = i < COUNT ? theta[i] << 12 : 0;
  for (int k = 0; k < STEPS; k++) {
    const int32_t turn = arctan[k] << 12;
    UNROLLED for (int v = 0; v < TILE; v += VECTOR)
      LANES for (int i = v; i < v + VECTOR; i++) {
        int32_t dx = y[i] >> k, dy = x[i] >> k;
        bool up = z[i] >= 0;
        x[i] = up ? x[i] - dx : x[i] + dx;
        y[i] = up ? y[i] + dy : y[i] - dy;
        z[i] = up ? z[i] - turn : z[i] + turn;
      }
  }
  std::copy_n(x, COUNT, cos);
  std::copy_n(y, COUNT, sin);
}

extern "C" void kernel(const int32_t *theta, const int32_t *arctan, int32_t *cos, int32_t *sin) {
  int n = 0;
  for (; n + TILE <= ANGLES; n += TILE) rotate<TILE>(theta + n, arctan, cos + n, sin + n);
  rotate<ANGLES % TILE>(theta + n, arctan, cos + n, sin + n);
}
#endif
