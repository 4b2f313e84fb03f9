#!/bin/sh
# Programs that were built against the released headers still fit the library, and a change that breaks them is seen.
set -eu
cd "$(dirname "$0")"
python3 -B layout.py

python3 -B - <<'END'
from layout import breaks

released = {"options": 16, "options.size": 0, "options.flag": 8, "pair": 8, "TN_LAST": 3}
assert not list(breaks(released, released | {"options": 24, "options.more": 16, "TN_NEW": 4}))
for change in {"options.more": 9}, {"options.flag": 12}, {"pair": 16}, {"TN_LAST": 4}:
    assert list(breaks(released, released | change)), change
END

# In C++, options can be written in place, and an enum holds the values that later versions add.
c++ -std=c++20 -Wall -Wpedantic -Werror -fsyntax-only -I../../include -xc++ - <<'END'
#include <tenon/tenon.h>
tn_value halved(tn_value x) {
    return tn_avg_pool_with(x, TN_DIMS(3), TN_OPTIONS(tn_layer_options, .same_padding = true, .strides = TN_INTS(2)));
}
static_assert(sizeof(tn_status{100u}) + sizeof(tn_dtype{100u}) + sizeof(tn_kind{100u}) + sizeof(tn_backend{100u}) == 16);
END
