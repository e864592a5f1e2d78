#include <stdint.h>
#include <stdlib.h>

void kernel(const int8_t messages[CHECKS][DEGREE], int8_t out[CHECKS][DEGREE]) {
  for (int c = 0; c < CHECKS; c++) {
    uint8_t least = 31, second = 31, weakest = 0, parity = 0;
    for (int e = 0; e < DEGREE; e++) {
      int size = abs(messages[c][e]);
      parity ^= messages[c][e] < 0;
      if (size < least) {
        second = least;
        least = size;
        weakest = e;
      } else if (size < second) {
        second = size;
      }
    }
    for (int e = 0; e < DEGREE; e++) {
      int reply = (e == weakest ? second : least) - 1;
      if (reply < 0) reply = 0;
      out[c][e] = parity ^ (messages[c][e] < 0) ? -reply : reply;
    }
  }
}
