/* DLPack's unversioned struct, which every library reads and writes. */
#include <dlpack/dlpack.h>
#include <tenon/dlpack.h>
#include <tenon/tensor.h>

#include "format/layout.h"
#include "trace/bind.h"

enum { CODE_BOOL = 6 }; /* kDLBool, which older headers lack */

static DLDataType dlpack_type(tn_dtype dtype) {
    int code = dtype == TN_BOOL                  ? CODE_BOOL
               : dtype == TN_BF16                ? kDLBfloat
               : dtype_is(dtype, CLASS_SIGNED)   ? kDLInt
               : dtype_is(dtype, CLASS_UNSIGNED) ? kDLUInt
               : dtype_is(dtype, CLASS_FLOAT)    ? kDLFloat
                                                 : kDLComplex;
    return (DLDataType){(uint8_t)code, (uint8_t)(8 * dtypes[dtype].bytes), 1};
}

static bool read_shape(Shape *shape, const DLTensor *source) {
    if (source->device.device_type != kDLCPU && source->device.device_type != kDLCUDAHost &&
        source->device.device_type != kDLROCMHost)
        return fail(TN_ERROR_UNSUPPORTED, "tn_from_dlpack: the tensor is on a device of type %d; copy it to the host",
                    source->device.device_type);
    for (tn_dtype dtype = TN_BOOL; dtype <= TN_C128; dtype++) {
        DLDataType type = dlpack_type(dtype);
        if (type.code != source->dtype.code || type.bits != source->dtype.bits || source->dtype.lanes != 1) continue;
        return shape_make("tn_from_dlpack", shape, dtype, (tn_ints){source->ndim, source->shape}) &&
               (source->data || !shape_count(shape) || fail_argument("tn_from_dlpack: the data is NULL"));
    }
    return fail(TN_ERROR_UNSUPPORTED, "tn_from_dlpack: Tenon has no type for code %d with %d bits and %d lanes",
                source->dtype.code, source->dtype.bits, source->dtype.lanes);
}

static void give_back(DLManagedTensor *managed) {
    if (managed->deleter) managed->deleter(managed);
}

typedef struct {
    Storage storage;
    DLManagedTensor *managed;
} Borrowed;

static void destroy_borrowed(Object *object) {
    give_back(((Borrowed *)object)->managed);
    memory_free(object);
}

tn_value tn_from_dlpack(DLManagedTensor *managed) {
    if (!managed) return argument_error("tn_from_dlpack: the tensor is NULL");
    Borrowed *borrowed = object_new(sizeof *borrowed, OBJECT_OTHER, destroy_borrowed);
    if (!borrowed) {
        give_back(managed);
        return value_failed();
    }
    borrowed->managed = managed;
    const DLTensor *source = &managed->dl_tensor;
    Shape shape;
    Tensor *tensor = NULL;
    if (read_shape(&shape, source)) {
        const uint8_t *elements = source->data ? (const uint8_t *)source->data + source->byte_offset : NULL;
        tensor = tensor_from_layout(&shape, elements, source->strides, false, borrowed);
    }
    tn_value value = value_take(tensor);
    release(borrowed);
    return value;
}

typedef struct {
    DLManagedTensor managed;
    int64_t dims[TN_MAX_RANK], strides[TN_MAX_RANK];
} Lent;

static void end_loan(DLManagedTensor *managed) {
    release(managed->manager_ctx);
    memory_free(managed);
}

static Tensor *as_users_see_it(tn_value value) {
    tn_scope scope = tn_open();
    tn_value concrete = value_take(value_concrete("tn_to_dlpack", value));
    const Shape *shape = value_shape("tn_to_dlpack", concrete);
    const void *elements;
    if (shape && shape->weak)
        concrete = tn_data(concrete, &elements) == TN_OK ? tn_tensor(tn_dtype_of(value), shape_dims(shape), elements)
                                                         : value_failed();
    Tensor *tensor = retain(value_object(concrete));
    tn_close(scope);
    return tensor;
}

tn_status tn_to_dlpack(tn_value value, DLManagedTensor **managed) {
    if (!managed) return status_of(fail_argument("tn_to_dlpack: the destination is NULL"));
    *managed = NULL;
    Tensor *tensor = as_users_see_it(value);
    Lent *lent = tensor ? NEW(Lent) : NULL;
    if (!lent) {
        release(tensor);
        return status_of(false);
    }
    tensor_pin(tensor);
    for (int axis = 0; axis < tensor->shape.rank; axis++) lent->dims[axis] = tensor->shape.dims[axis];
    shape_strides(&tensor->shape, lent->strides);
    lent->managed.dl_tensor = (DLTensor){.data = tensor->data,
                                         .device = {kDLCPU, 0},
                                         .ndim = tensor->shape.rank,
                                         .dtype = dlpack_type(tensor->shape.dtype),
                                         .shape = lent->dims,
                                         .strides = lent->strides};
    lent->managed.manager_ctx = tensor;
    lent->managed.deleter = end_loan;
    *managed = &lent->managed;
    return TN_OK;
}
