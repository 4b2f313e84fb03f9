/* What stands for TensorFlow's strings. One is a static text, or a vector of u8 that ends at its first zero, and so can
 * be computed. Several are a list of those, or a matrix of u8. */
#ifndef TENON_DISPATCH_STRINGS_H
#define TENON_DISPATCH_STRINGS_H

#include "value/group.h"

/* The most bytes that the string can have, or -1 with a failure that calls it `what`. */
int64_t string_capacity(const char *what, tn_value string);
/* How many strings there are, or -1 likewise. */
int strings_count(const char *what, tn_value strings);

/* These need the data, and give memory of the innermost scope. */
const char *string_read(const char *what, tn_value string);
const char **strings_read(const char *what, tn_value strings);

#endif
