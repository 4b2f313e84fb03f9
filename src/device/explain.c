/* tn_explain: the stages of native compilation as text. */
#include "device/compiled.h"

tn_value tn_explain(tn_function function, tn_value args, const char *stage, const tn_jit_options *options) {
    (void)stage, (void)options;
    return tn_graph_text(function, args);
}
