"""Vitis HLS C++, its C simulation, and board projects."""
