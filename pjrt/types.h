/* PJRT's numbers for element types. */
#ifndef TENON_PJRT_TYPES_H
#define TENON_PJRT_TYPES_H

#include "error.h"

enum { TYPE_INVALID = 0, TYPE_TOKEN = 23 };

/* TYPE_INVALID if PJRT has no such type. */
int type_of_dtype(tn_dtype dtype);
Error *dtype_of_type(int type, tn_dtype *dtype);

#endif
