#include "common.h"

#ifdef AP_TYPES
extern "C" void kernel(const ap_uint<8> image[PIXELS], ap_uint<32> bins[256]) {
  for (int level = 0; level < 256; level++) bins[level] = 0;
  for (int i = 0; i < PIXELS; i++) bins[image[i]] += 1;
}

#else
// Neighbours count in separate tables, so that equal ones do not wait for each other's stores.
constexpr int TABLES = 8;

extern "C" void kernel(const uint8_t *image, uint32_t *bins) {
  alignas(64) uint32_t tables[TABLES][256 + 16] = {};
  int i = 0;
  for (; i + TABLES <= PIXELS; i += TABLES)
    UNROLLED for (int t = 0; t < TABLES; t++) tables[t][image[i + t]]++;
  for (; i < PIXELS; i++) tables[0][image[i]]++;
  for (int level = 0; level < 256; level++) {
    bins[level] = 0;
    for (int t = 0; t < TABLES; t++) bins[level] += tables[t][level];
  }
}
#endif
