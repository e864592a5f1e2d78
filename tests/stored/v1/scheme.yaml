# The types of an hcl scheme. fixed12_4 has 12 bits, 4 of them fraction bits.
version: 1
types:
  soft: fixed9_3_rnd_sat
