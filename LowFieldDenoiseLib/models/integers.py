"""How a quantised network's features and weights are held as bytes."""

FEATURE_STEP = 1 / 32
ZERO_BYTE = 128
# Without VNNI, x86 adds two products of a byte and a weight in 16 bits. More levels would overflow.
WEIGHT_LEVELS = 63
# Biases are counted in a filter's steps, and must fit in 32 bits even if its weights are all zero.
LEAST_WEIGHT_RANGE = 1e-4
# How far bytes may leave an output from floating point's, as a share of its largest value.
INTEGER_TOLERANCE = 0.1
