#include <stdint.h>

static const uint8_t alphabet[] =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void kernel(const uint8_t data[3 * GROUPS], uint8_t text[4 * GROUPS]) {
  for (int g = 0; g < GROUPS; g++) {
    uint32_t word = 0;
    for (int k = 0; k < 3; k++) word = (word << 8) | data[3 * g + k];
    for (int k = 0; k < 4; k++) text[4 * g + k] = alphabet[(word >> (18 - 6 * k)) & 63];
  }
}
