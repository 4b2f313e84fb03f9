#include "types.h"

static const struct {
    tn_dtype dtype;
    const char *name; /* JAX's, for one that we lack */
} types[] = {{TN_NO_DTYPE, "invalid"},
             {TN_BOOL},
             {TN_I8},
             {TN_I16},
             {TN_I32},
             {TN_I64},
             {TN_U8},
             {TN_U16},
             {TN_U32},
             {TN_U64},
             {TN_F16},
             {TN_F32},
             {TN_F64},
             {TN_BF16},
             {TN_C64},
             {TN_C128},
             {TN_F8E5M2},
             {TN_F8E4M3FN},
             {TN_F8E4M3B11FNUZ},
             {TN_F8E5M2FNUZ},
             {TN_F8E4M3FNUZ},
             {TN_I4},
             {TN_U4},
             {TN_NO_DTYPE, "token"},
             {TN_NO_DTYPE, "int2"},
             {TN_NO_DTYPE, "uint2"},
             {TN_F8E4M3},
             {TN_F8E3M4},
             {TN_F8E8M0FNU},
             {TN_NO_DTYPE, "float4_e2m1fn"},
             {TN_NO_DTYPE, "int1"},
             {TN_NO_DTYPE, "uint1"}};

enum { TYPE_COUNT = sizeof types / sizeof *types };

int type_of_dtype(tn_dtype dtype) {
    for (int type = 0; type < TYPE_COUNT; type++)
        if (types[type].dtype == dtype) return type;
    return TYPE_INVALID;
}

Error *dtype_of_type(int type, tn_dtype *dtype) {
    if (type < 0 || type >= TYPE_COUNT)
        return error_new(CODE_UNIMPLEMENTED, "Tenon does not support PJRT's element type number %d", type);
    *dtype = types[type].dtype;
    return *dtype ? NULL : error_new(CODE_UNIMPLEMENTED, "Tenon does not support arrays of %s", types[type].name);
}
