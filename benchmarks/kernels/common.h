#pragma once
#include <algorithm>
#include <cstdint>
#include <cstring>

#ifdef AP_TYPES
#include <ap_fixed.h>
#include <ap_int.h>
#endif

#define UNROLLED _Pragma("GCC unroll 64")
// Keeps a short loop whole for the loop vectoriser, and promises that its passes are independent.
#define LANES _Pragma("GCC ivdep") _Pragma("GCC unroll 1")

constexpr int round_up(int count, int step) { return (count + step - 1) / step * step; }
