/* Shardy's manual_computation, which is what shard_map and pmap become. Each device of the mesh is a replica that has
 * whole tensors outside it: it cuts its own parts from the operands, runs the region, and gathers the results. */
#include <tenon/device.h>
#include <tenon/replicas.h>
#include <tenon/tensor.h>

#include "format/stablehlo/import.h"
#include "op/effect/collective.h"

typedef struct {
    Span names[TN_MAX_RANK];
    Axes sizes;
    int count;                       /* of devices */
    int64_t devices[TN_MAX_DEVICES]; /* in row-major order */
} Mesh;

/* A dialect's attribute has its name before it in the generic form only. */
static void skip_attribute_name(Scanner *scanner) {
    if (scan_accept(scanner, "#")) scan_name(scanner);
}

static void scan_device_ids(const Site *site, Scanner *scanner, Mesh *mesh) {
    int count = 0;
    if (scan_expect(scanner, "device_ids") && scan_expect(scanner, "=") && scan_expect(scanner, "["))
        for (; scan_next_item(scanner, count, "]") && count < mesh->count; count++)
            mesh->devices[count] = scan_integer(scanner);
    for (int device = 0; device < mesh->count; device++)
        if (!ints_contain((tn_ints){count, mesh->devices}, device))
            site_refuse(site, TN_ERROR_FORMAT, "the mesh's device_ids must list each number from 0 once");
}

/* <["x"=2, "y"=2], device_ids=[3, 2, 1, 0]> */
static void scan_mesh(const Site *site, Scanner *scanner, Mesh *mesh) {
    *mesh = (Mesh){.count = 1};
    skip_attribute_name(scanner);
    scan_expect(scanner, "<");
    scan_expect(scanner, "[");
    for (int axis = 0; scan_next_item(scanner, axis, "]"); axis++) {
        Span name = scan_name(scanner);
        int64_t size = scan_expect(scanner, "=") ? scan_integer(scanner) : 1;
        if (axis == TN_MAX_RANK || size < 1 || size > TN_MAX_DEVICES / mesh->count) {
            site_refuse(site, TN_ERROR_UNSUPPORTED, "a mesh can have from 1 to %d devices, and %d axes", TN_MAX_DEVICES,
                        TN_MAX_RANK);
            return;
        }
        mesh->names[axis] = name;
        axes_add(&mesh->sizes, size);
        mesh->count *= (int)size;
    }
    for (int i = 0; i < mesh->count; i++) mesh->devices[i] = i;
    if (scan_accept(scanner, ",")) scan_device_ids(site, scanner, mesh);
    scan_expect(scanner, ">");
}

/* @name, or a mesh in place. */
static void scan_mesh_use(const Site *site, Scanner *scanner, Mesh *mesh) {
    Module *module = site->importer->module;
    if (scan_accept(scanner, "mesh")) {
        scan_mesh(site, scanner, mesh);
    } else {
        Span name = scan_sigil_name(scanner, "@");
        const char *definition = symbols_find(&module->meshes, name);
        if (definition) scan_mesh(site, &(Scanner){site->source, definition}, mesh);
        else site_refuse(site, TN_ERROR_FORMAT, "the module does not define the mesh @%.*s", SPAN_TEXT(name));
    }
    if (module->mesh_size && module->mesh_size != mesh->count)
        site_refuse(site, TN_ERROR_FORMAT, "one mesh has %d devices, and another %d", module->mesh_size, mesh->count);
    module->mesh_size = mesh->count;
}

static bool spans_equal(Span a, Span b) { return a.length == b.length && memcmp(a.at, b.at, a.length) == 0; }

/* In {"x", "y"} or #sdy<manual_axes{"x", "y"}>. */
static bool is_manual(const Site *site, Span axis) {
    Scanner scanner = site_required(site, "manual_axes");
    skip_attribute_name(&scanner);
    if (scan_accept(&scanner, "<")) scan_name(&scanner);
    scan_expect(&scanner, "{");
    for (int i = 0; scan_next_item(&scanner, i, "}"); i++)
        if (spans_equal(scan_name(&scanner), axis)) return true;
    return false;
}

/* {"x", "y", ?}p0: the manual ones among the mesh's axes that cut an axis of a tensor, from major to minor. The others
 * only advise a partitioner. */
static Axes scan_cutting_axes(const Site *site, Scanner *scanner, const Mesh *mesh) {
    Axes axes = {0};
    scan_expect(scanner, "{");
    for (int i = 0; scan_next_item(scanner, i, "}"); i++) {
        if (scan_accept(scanner, "?")) continue;
        Span name = scan_name(scanner);
        if (!is_manual(site, name)) {
            if (scan_accept(scanner, ":")) scan_skip_term(scanner), scan_integer(scanner);
            continue;
        }
        int axis = 0;
        while (axis < mesh->sizes.count && !spans_equal(mesh->names[axis], name)) axis++;
        if (axis < mesh->sizes.count && !ints_contain(axes_ints(&axes), axis)) axes_add(&axes, axis);
        else site_refuse(site, TN_ERROR_FORMAT, "\"%.*s\" is no axis of the mesh, or is used twice", SPAN_TEXT(name));
    }
    if (scan_peek(scanner) == 'p') scan_name(scanner);
    return axes;
}

/* The devices that differ only along these axes form a group, in the order of their parts. `members` gets the list. */
static struct Collective groups_along(const Mesh *mesh, tn_ints axes, int64_t *members) {
    tn_ints sizes = axes_ints(&mesh->sizes);
    Axes order = axes_except(sizes.count, axes, TN_AXES()), cuts = axes_pick(sizes, axes);
    axes_extend(&order, axes);
    for (int i = 0; i < mesh->count; i++) {
        int64_t rest = i, place = 0;
        for (int k = order.count - 1; k >= 0; rest /= sizes.at[order.at[k--]]) {
            int after = (int)order.at[k] + 1;
            place += rest % sizes.at[order.at[k]] * ints_product((tn_ints){sizes.count - after, sizes.at + after});
        }
        members[i] = mesh->devices[place];
    }
    struct Collective groups = {{mesh->count, members}, ints_product(axes_ints(&cuts))};
    if (groups.group_size == mesh->count && ints_are_identity(groups.groups)) groups.groups.count = 0;
    return groups;
}

static tn_value cut_or_gather(const Site *site, struct Collective groups, tn_value x, bool cuts) {
    if (groups.group_size == 1 || !value_object(x)) return x;
    if (groups.groups.count > TN_MAX_RANK)
        return site_refuse(site, TN_ERROR_UNSUPPORTED, "groups can be listed for at most %d replicas", TN_MAX_RANK);
    if (!cuts) return BIND((&(Op){.prim = PRIM_ALL_GATHER, .collective = groups}), x);
    if (shape_of(x)->dims[groups.axis] % groups.group_size == 0) return op_own_part(groups, x);
    return site_refuse(site, TN_ERROR_FORMAT, "axis %d of %s does not divide among %d devices", (int)groups.axis,
                       SHAPE_TEXT(shape_of(x)), (int)groups.group_size);
}

/* <@mesh, [{"x"}, {}], replicated={"y"}>. A token has one too, which is passed with `x` NULL. */
static void apply_sharding(const Site *site, Scanner *scanner, tn_value *x, bool cuts) {
    Mesh mesh = {.count = 1};
    scan_expect(scanner, "<");
    if (x) scan_mesh_use(site, scanner, &mesh);
    else
        while (scan_peek(scanner) && scan_peek(scanner) != ',') scan_skip_term(scanner);
    scan_expect(scanner, ",");
    scan_expect(scanner, "[");
    for (int axis = 0; scan_next_item(scanner, axis, "]"); axis++) {
        Axes axes = scan_cutting_axes(site, scanner, &mesh);
        if (!x || axis >= tn_rank(*x)) site_refuse(site, TN_ERROR_FORMAT, "a sharding has more axes than its tensor");
        if (!x || site->source->failed) return;
        int64_t members[TN_MAX_DEVICES];
        struct Collective groups = groups_along(&mesh, axes_ints(&axes), members);
        groups.axis = axis;
        *x = cut_or_gather(site, groups, *x, cuts);
        if (!site->source->failed && !value_object(*x)) source_adopt_failure(site->source, site->operation->name.at);
    }
    while (scan_accept(scanner, ",")) {
        if (!scan_accept(scanner, "replicated") || !scan_expect(scanner, "="))
            site_refuse(site, TN_ERROR_UNSUPPORTED, "unreduced axes are not supported; reduce inside the shard_map");
        scan_skip_term(scanner);
    }
    scan_expect(scanner, ">");
}

/* There is a sharding for each of `definitions`, whose tensors `values` are to become. */
static bool apply_shardings(const Site *site, const char *name, const Definition *definitions, Values values,
                            bool cuts) {
    Scanner scanner = site_required(site, name);
    skip_attribute_name(&scanner);
    scan_accept(&scanner, "<");
    scan_expect(&scanner, "[");
    int done = 0;
    for (int i = 0; definitions && scan_next_item(&scanner, i, "]"); i++, definitions = definitions->next) {
        const Type *type = definitions->type;
        if (type->members || (type->dtype && done == values.count)) break;
        tn_value *x = type->dtype ? &values.at[done++] : NULL;
        apply_sharding(site, &scanner, x, cuts);
        if (x && !site->source->failed && (tn_dtype_of(*x) != type->dtype || !ints_equal(tn_dims_of(*x), type->dims)))
            site_refuse(site, TN_ERROR_FORMAT, "%s make %s of tensor %d, which is declared otherwise", name,
                        SHAPE_TEXT(shape_of(*x)), i);
    }
    if (definitions || done != values.count)
        site_refuse(site, TN_ERROR_FORMAT, "%s must have an entry for each tensor, inside the region and outside",
                    name);
    return !site->source->failed;
}

tn_value import_manual_computation(const Site *site) {
    const Region *region = site->operation->regions;
    if (!apply_shardings(site, "in_shardings", region->parameters, (Values){site->count, site->operands}, true))
        return (tn_value){0};
    /* With no operands, only the results can tell of the mesh before the region asks for a partition_id. */
    Scanner ahead = site_required(site, "out_shardings");
    skip_attribute_name(&ahead);
    scan_accept(&ahead, "<");
    if (!site->count && scan_accept(&ahead, "[") && scan_accept(&ahead, "<"))
        scan_mesh_use(site, &ahead, &(Mesh){.count = 1});
    if (site->source->failed) return (tn_value){0};
    Values results = values_of_leaves(import_region(site->importer, region, site->operands));
    if (!results.at) return value_failed();
    return apply_shardings(site, "out_shardings", site->operation->results, results, false) ? values_list(results)
                                                                                            : (tn_value){0};
}
