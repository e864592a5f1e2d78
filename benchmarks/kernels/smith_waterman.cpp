#include "common.h"

constexpr int MATCH = 2, MISMATCH = -1, GAP = -2;

#ifdef AP_TYPES
typedef ap_int<16> Score;

static Score larger(Score x, Score y) { return x > y ? x : y; }

extern "C" void kernel(const ap_uint<2> a[PAIRS][LENGTH], const ap_uint<2> b[PAIRS][LENGTH],
                       Score scores[PAIRS]) {
  static Score table[LENGTH + 1][LENGTH + 1];
  for (int p = 0; p < PAIRS; p++) {
    Score best = 0;
    for (int i = 0; i < LENGTH; i++)
      for (int j = 0; j < LENGTH; j++) {
        Score paired = table[i][j] + (a[p][i] == b[p][j] ? MATCH : MISMATCH);
        Score gapped = larger(table[i][j + 1], table[i + 1][j]) + GAP;
        table[i + 1][j + 1] = larger(larger(paired, gapped), 0);
        best = larger(best, table[i + 1][j + 1]);
      }
    scores[p] = best;
  }
}

#else
// Each pair takes one 16-bit lane, and only the latest row of the table is kept.
constexpr int VECTOR = 32, TILE = 2 * VECTOR;

static inline int16_t larger(int16_t x, int16_t y) { return x > y ? x : y; }

extern "C" void kernel(const uint8_t a[PAIRS][LENGTH], const uint8_t b[PAIRS][LENGTH],
                       int16_t scores[PAIRS]) {
  alignas(64) static int16_t down[LENGTH][TILE], across[LENGTH][TILE], row[LENGTH][TILE];
  for (int first = 0; first < PAIRS; first += TILE) {
    const int count = std::min(TILE, PAIRS - first);
    for (int p = 0; p < count; p++)
      for (int i = 0; i < LENGTH; i++) down[i][p] = a[first + p][i], across[i][p] = b[first + p][i];
    std::memset(row, 0, sizeof row);
    alignas(64) int16_t best[TILE] = {};
    for (int i = 0; i < LENGTH; i++) {
      alignas(64) int16_t left[TILE] = {}, corner[TILE] = {};
      for (int j = 0; j < LENGTH; j++)
        UNROLLED for (int v = 0; v < TILE; v += VECTOR)
          LANES for (int p = v; p < v + VECTOR; p++) {
            int16_t above = row[j][p];
            int16_t paired = corner[p] + int16_t(down[i][p] == across[j][p] ? MATCH : MISMATCH);
            int16_t gapped = larger(above, left[p]) + GAP;
            int16_t score = larger(larger(paired, 0), gapped);
            corner[p] = above, row[j][p] = left[p] = score;
            best[p] = larger(best[p], score);
          }
    }
    std::copy_n(best, count, scores + first);
  }
}
#endif
