/* The input is StableHLO text. What is accepted must be a valid graph, must be read again once it is written, and is
 * run on the interpreter where that takes little time and memory. */
#include <string.h>

#include "fuzz.h"
#include "op/function/graph_function.h"

bool fuzz_program(tn_function function) {
    tn_status status = tn_check(function.handle);
    fuzz_require(status == TN_OK || status == TN_ERROR_FORMAT || status == TN_ERROR_UNSUPPORTED,
                 "a program is accepted, or refused for what it says");
    if (status) return false;
    if (!fuzz_graph(function_graph(function))) return true;
    tn_value written = tn_stablehlo_text(function, tn_computation_parameters(function));
    if (tn_check(written) && strstr(tn_last_error(), "cannot start replicas")) return true;
    const char *text = tn_static_text_of(written);
    fuzz_require(text && tn_check(tn_stablehlo_parse(text).handle) == TN_OK, "the program is read again once written");
    return true;
}

bool fuzz_stablehlo(uint8_t *input, size_t size) { return fuzz_program(tn_stablehlo_parse_bytes(input, size, NULL)); }
