/* tn_replicate. The function is traced once, for one replica, and becomes the hook of a call to the host that runs it
 * on a team. Slicing the arguments and stacking the results are ordinary operations around that call, and all of it is
 * jitted for the interpreter, which remembers the trace and passes tensors on without copying them. */
#include <inttypes.h>

#include "backend/xla/xla.h"
#include "base/device.h"
#include "base/pool.h"
#include "comm/queue.h"
#include "comm/replica.h"
#include "comm/team.h"
#include "device/names.h"
#include "interpret/placement.h"
#include "jit/runner.h"
#include "op/effect/host.h"
#include "op/operands.h"
#include "trace/function.h"
#include "trace/weak.h"
#include "transform/emit.h"
#include "transform/trees.h"

#define OPERATION "tn_replicate"

typedef struct {
    int count;
    bool are_shared;
    int at[TN_MAX_DEVICES]; /* DEVICE_NONE until they are chosen */
} Devices;

typedef struct {
    Function function;
    Runner *runner;
    Devices devices;
    Arena arena;
    tn_ints in_axes, out_axes;
} Replicated;

/* The call's operands follow the graph's parameters, and its results the graph's: one for each replica where that is
 * mapped, else one in all. */
typedef struct {
    Hook hook;
    Runner *runner;
    Graph *graph;
    Devices devices;
    bool is_mapped[]; /* the parameters, then the results */
} TeamCall;

typedef struct {
    const TeamCall *call;
    Program *programs[TN_MAX_DEVICES];
    Tensor **tensors; /* a row for each replica, in the order of `is_mapped` */
} TeamRun;

static int row_length(const Graph *graph) { return graph->parameters.count + graph->results.count; }

static bool run_replica(int replica, void *data) {
    const TeamRun *run = data;
    const Graph *graph = run->call->graph;
    Tensor **row = run->tensors + (size_t)replica * row_length(graph);
    Tensor **results = row + graph->parameters.count;
    tn_scope scope = tn_open();
    bool ran = program_call(run->programs[replica], graph, row, results) &&
               tensors_move(graph->results.count, results, DEVICE_CPU);
    tn_close(scope);
    return ran;
}

static bool compile_programs(TeamRun *run) {
    const TeamCall *call = run->call;
    for (int replica = 0; replica < call->devices.count; replica++) {
        int outer = device_switch(call->devices.at[replica]);
        run->programs[replica] = runner_program(call->runner, call->graph, NULL);
        device_switch(outer);
        if (!run->programs[replica]) return false;
    }
    return true;
}

/* For a failure before the replicas start. Their collectives are no concern of the caller's own peers. */
static bool fail_queues(const TeamCall *call) {
    Replica *own = replica_switch(NULL);
    peers_fail(call->graph);
    replica_switch(own);
    return false;
}

static bool run_team(Hook *hook, const Op *op, int operand_count, Tensor *const *operands, Tensor **results) {
    (void)op, (void)operand_count;
    const TeamCall *call = (const TeamCall *)hook;
    int count = call->devices.count, length = row_length(call->graph), inputs = call->graph->parameters.count;
    TeamRun run = {call, .tensors = NEW_ARRAY(Tensor *, (size_t)count * length)};
    if (!run.tensors) return fail_queues(call);
    for (int i = 0; i < inputs; operands += call->is_mapped[i++] ? count : 1)
        for (int replica = 0; replica < count; replica++)
            run.tensors[(size_t)replica * length + i] = operands[call->is_mapped[i] ? replica : 0];
    bool ran = compile_programs(&run) && team_run(&(TeamWork){count, call->devices.at, call->graph, run_replica, &run});
    for (int i = inputs; i < length; i++) {
        for (int replica = 0; replica < count; replica++) {
            Tensor *result = run.tensors[(size_t)replica * length + i];
            if (ran && (!replica || call->is_mapped[i])) *results++ = result;
            else release(result);
        }
    }
    memory_free(run.tensors);
    return ran || fail_queues(call);
}

static void destroy_call(Object *object) {
    release(((TeamCall *)object)->runner);
    release(((TeamCall *)object)->graph);
    memory_free(object);
}

/* Settles the count, which is 0 if nothing has yet. */
static bool count_replicas(Values leaves, int64_t *axes, int64_t *count) {
    for (int i = 0; i < leaves.count; i++) {
        if (axes[i] == TN_NOT_MAPPED) continue;
        const Shape *shape = shape_of(leaves.at[i]);
        if (!resolve_mapped_axis(OPERATION, &axes[i], shape, false)) return false;
        int64_t size = shape->dims[axes[i]];
        if (!*count) *count = min_of(max_of(size, 1), TN_MAX_DEVICES);
        if (size != *count)
            return fail_argument(OPERATION
                                 ": axis %" PRId64 " of %s must have one element for each of %" PRId64
                                 " replicas (from 1 to %d); reshape a batch to [replicas, examples], and give an "
                                 "argument that all share TN_NOT_MAPPED in in_axes",
                                 axes[i], SHAPE_TEXT(shape), *count, TN_MAX_DEVICES);
    }
    if (!*count) *count = pool_shares();
    return true;
}

static bool choose_devices(const Runner *runner, Devices *devices) {
    if (devices->at[0] != DEVICE_NONE) return true;
    int current = runner_device_scope(runner);
    if (current == DEVICE_NONE) current = device_current();
    if (current == DEVICE_UNKNOWN) return false;
    bool is_remote = device_is_remote(current);
    int period = !devices->are_shared ? devices->count : is_remote ? xla_devices()->count : pool_shares();
    for (int i = 0; i < devices->count; i++) {
        devices->at[i] = device_find(phrase_of("%s:%d", is_remote ? "xla" : "cpu", i % period).text);
        if (devices->at[i] != DEVICE_UNKNOWN) continue;
        failure_prefix(OPERATION ": %d replicas need as many devices (see tn_set_cpu_devices)", devices->count);
        return false;
    }
    return true;
}

static tn_value part_for(tn_value x, int64_t axis, int replica) {
    tn_value part = op_slice_axis(x, (int)axis, replica, replica + 1);
    Axes kept = axes_except(shape_of(x)->rank, TN_AXES(axis), TN_AXES()),
         dims = axes_pick(dims_of(x), axes_ints(&kept));
    return op_keep_weak(op_reshape(part, axes_ints(&dims)), x);
}

static const Staged *trace_one_replica(Function *function, tn_value args, int count) {
    Replica *own = replica_switch(&(Replica){{sizeof(tn_transport), .count = count}});
    int outer = device_switch(DEVICE_NONE);
    const Staged *staged = stage_function(NULL, function_share(function), args, false);
    device_switch(outer);
    replica_switch(own);
    return staged;
}

/* It belongs to the innermost scope. */
static TeamCall *new_call(const Replicated *self, Graph *graph, const Devices *devices) {
    TeamCall *call = object_new(sizeof *call + (size_t)row_length(graph), OBJECT_OTHER, destroy_call);
    if (!value_object(value_take(call))) return NULL;
    call->hook.run = run_team;
    call->runner = retain(self->runner);
    call->graph = retain(graph);
    call->devices = *devices;
    return call;
}

/* Each value, with a copy for each replica of those that are marked. With `axes`, a part in place of a copy. */
static Values for_replicas(Values values, const bool *is_mapped, int count, const int64_t *axes) {
    Values all = values.at ? values_new(values.count + (count - 1) * marks_count(is_mapped, values.count)) : values;
    for (int i = 0, next = 0; all.at && i < values.count; i++)
        for (int replica = 0; replica < (is_mapped[i] ? count : 1); replica++)
            all.at[next++] = axes && is_mapped[i] ? part_for(values.at[i], axes[i], replica) : values.at[i];
    return all;
}

static tn_value stack(Values parts, int64_t axis) {
    for (int i = 0; i < parts.count; i++) parts.at[i] = repeated(parts.at[i], 1);
    tn_value stacked = op_concatenate(parts.count, parts.at, 0);
    if (!value_object(stacked) || !resolve_mapped_axis(OPERATION, &axis, shape_of(stacked), true))
        return value_failed();
    return op_move_axis(stacked, 0, (int)axis);
}

static tn_value bind_team(const Replicated *self, const Staged *staged, const Devices *devices, Values leaves,
                          const int64_t *in_axes) {
    tn_value like = value_share(staged->results);
    const int64_t *out_axes = mapped_axes(OPERATION, "out_axes", self->out_axes, like);
    TeamCall *call = out_axes ? new_call(self, staged->graph, devices) : NULL;
    Values results = call ? result_specs(call->graph) : FAILED_VALUES;
    if (!results.at) return value_failed();
    bool *is_stacked = call->is_mapped + call->graph->parameters.count;
    for (int i = 0; i < leaves.count; i++) call->is_mapped[i] = in_axes[i] != TN_NOT_MAPPED;
    for (int i = 0; i < results.count; i++) is_stacked[i] = out_axes[i] != TN_NOT_MAPPED;
    Values inputs = JOIN(leaves, values_of(OPERATION, value_share(staged->captures)));
    for (int i = 0; i < inputs.count; i++) {
        const Array *input = value_array(OPERATION, inputs.at[i]);
        if (!input || !weak_demand(input, call->graph->parameters.at[i]->demands)) return value_failed();
    }
    tn_value operands = values_list(for_replicas(inputs, call->is_mapped, devices->count, in_axes));
    tn_value specs = values_list(for_replicas(results, is_stacked, devices->count, NULL));
    call->hook.starts_replicas = true;
    Op op = {.prim = PRIM_HOST_CALL, .name = OPERATION, .hook = &call->hook};
    Values given = values_of(OPERATION, bind_giving(op, operands, specs));
    if (!given.at) return value_failed();
    for (int i = 0; i < results.count; i++) {
        Values parts = values_take(&given, is_stacked[i] ? devices->count : 1);
        results.at[i] = is_stacked[i] ? stack(parts, out_axes[i]) : parts.at[0];
    }
    return op_results_like(like, values_list(results));
}

static tn_value trace_team(Function *function, tn_value args) {
    const Replicated *self = (const Replicated *)function;
    Values leaves = usable_leaves(OPERATION, args), first_parts = JOIN(leaves);
    int64_t *axes = values_ok(first_parts) ? mapped_axes(OPERATION, "in_axes", self->in_axes, args) : NULL;
    Devices devices = self->devices;
    int64_t count = devices.count;
    if (!axes || !count_replicas(leaves, axes, &count)) return value_failed();
    devices.count = (int)count;
    if (!choose_devices(self->runner, &devices)) return value_failed();
    for (int i = 0; i < leaves.count; i++)
        if (axes[i] != TN_NOT_MAPPED) first_parts.at[i] = part_for(leaves.at[i], axes[i], 0);
    const Staged *staged =
        trace_one_replica(function->inner, tn_rebuild(args, values_list(first_parts)), devices.count);
    return staged ? bind_team(self, staged, &devices, leaves, axes) : value_failed();
}

static void finalize(Function *function) {
    release(((Replicated *)function)->runner);
    arena_free(&((Replicated *)function)->arena);
}

static bool keep_axes(Replicated *self, tn_ints *kept, tn_ints axes) {
    if (!is_list_of_axes(OPERATION, axes)) return false;
    *kept = (tn_ints){axes.count, arena_copy(&self->arena, axes.at, (size_t)axes.count, sizeof *axes.at)};
    return kept->at != NULL;
}

static bool keep_options(Replicated *self, const tn_replicate_options *given) {
    tn_replicate_options options;
    if (!options_read(OPERATION, &options, sizeof options, given)) return false;
    if (options.count < (options.devices ? 1 : 0) || options.count > TN_MAX_DEVICES)
        return fail_argument(OPERATION ": the count of replicas is %d, but must be from 1 to %d", options.count,
                             TN_MAX_DEVICES);
    self->devices.count = options.count;
    self->devices.are_shared = options.share_devices;
    for (int i = 0; options.devices && i < options.count; i++)
        if ((self->devices.at[i] = device_find(options.devices[i] ? options.devices[i] : "")) == DEVICE_UNKNOWN)
            return false;
    return keep_axes(self, &self->in_axes, options.in_axes) && keep_axes(self, &self->out_axes, options.out_axes) &&
           (self->runner = runner_new(OPERATION, options.jit)) &&
           (!self->runner->settings->options.donate.count ||
            fail_argument(OPERATION ": replicas share their arguments, so none can be donated"));
}

tn_function tn_replicate_with(tn_function function, const tn_replicate_options *options) {
    tn_scope scope = tn_open();
    tn_function handle;
    Replicated *self = function_new(OPERATION, sizeof *self, trace_team, &function, &handle);
    if (self) self->function.finalize = finalize;
    if (!self || !keep_options(self, options)) return (tn_function){tn_close_with(scope, value_failed())};
    return (tn_function){tn_close_with(scope, jit_around(handle, self->runner).handle)};
}

tn_function tn_replicate(tn_function function) { return tn_replicate_with(function, NULL); }
