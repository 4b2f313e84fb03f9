// What JAX 0.10.2 prints for this, on a mesh of x=2 and y=2:
//   def f(a):
//       parts = lax.all_to_all(a * 10 + lax.axis_index(("x", "y")), "x", 1, 0, tiled=True)
//       return lax.ppermute(parts, "y", [(0, 1)]), lax.psum(a, ("x", "y"))
//   lambda a: shard_map(f, in_specs=P(("y", "x"), None), out_specs=(P("y", "x"), P()))(a + 1)
module @jit__lambda attributes {mhlo.num_partitions = 4 : i32, mhlo.num_replicas = 1 : i32} {
  sdy.mesh @mesh = <["x"=2, "y"=2]> {stablehlo.mesh = {axes = [{name = "x", size = 2 : i64}, {name = "y", size = 2 : i64}]}}
  func.func public @main(%arg0: tensor<4x2xi32>) -> (tensor<4x2xi32> {jax.result_info = "result[0]"}, tensor<1x2xi32> {jax.result_info = "result[1]"}) {
    %c = stablehlo.constant dense<1> : tensor<i32>
    %0 = stablehlo.broadcast_in_dim %c, dims = [] : (tensor<i32>) -> tensor<4x2xi32>
    %1 = stablehlo.add %arg0, %0 : tensor<4x2xi32>
    %2:2 = sdy.manual_computation(%1) in_shardings=[<@mesh, [{"y", "x"}, {}]>] out_shardings=[<@mesh, [{"y"}, {"x"}]>, <@mesh, [{}, {}]>] manual_axes={"x", "y"} (%arg1: tensor<1x2xi32>) {
      %c_0 = stablehlo.constant dense<10> : tensor<i32>
      %3 = stablehlo.broadcast_in_dim %c_0, dims = [] : (tensor<i32>) -> tensor<1x2xi32>
      %4 = stablehlo.multiply %arg1, %3 : tensor<1x2xi32>
      %c_1 = stablehlo.constant dense<1> : tensor<ui32>
      %c_2 = stablehlo.constant dense<2> : tensor<ui32>
      %5 = stablehlo.partition_id : tensor<ui32>
      %6 = stablehlo.divide %5, %c_1 : tensor<ui32>
      %7 = stablehlo.remainder %6, %c_2 : tensor<ui32>
      %8 = stablehlo.convert %7 : (tensor<ui32>) -> tensor<i32>
      %c_3 = stablehlo.constant dense<1> : tensor<i32>
      %9 = stablehlo.multiply %8, %c_3 : tensor<i32>
      %c_4 = stablehlo.constant dense<0> : tensor<i32>
      %10 = stablehlo.add %c_4, %9 : tensor<i32>
      %c_5 = stablehlo.constant dense<2> : tensor<ui32>
      %c_6 = stablehlo.constant dense<2> : tensor<ui32>
      %11 = stablehlo.partition_id : tensor<ui32>
      %12 = stablehlo.divide %11, %c_5 : tensor<ui32>
      %13 = stablehlo.remainder %12, %c_6 : tensor<ui32>
      %14 = stablehlo.convert %13 : (tensor<ui32>) -> tensor<i32>
      %c_7 = stablehlo.constant dense<2> : tensor<i32>
      %15 = stablehlo.multiply %14, %c_7 : tensor<i32>
      %16 = stablehlo.add %10, %15 : tensor<i32>
      %17 = stablehlo.broadcast_in_dim %16, dims = [] : (tensor<i32>) -> tensor<1x2xi32>
      %18 = stablehlo.add %4, %17 : tensor<1x2xi32>
      %19 = "stablehlo.all_to_all"(%18) <{channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>, concat_dimension = 0 : i64, replica_groups = dense<[[0, 2], [1, 3]]> : tensor<2x2xi64>, split_count = 2 : i64, split_dimension = 1 : i64}> : (tensor<1x2xi32>) -> tensor<2x1xi32>
      %20 = "stablehlo.collective_permute"(%19) <{channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>, source_target_pairs = dense<[[0, 1], [2, 3]]> : tensor<2x2xi64>}> : (tensor<2x1xi32>) -> tensor<2x1xi32>
      %21 = "stablehlo.all_reduce"(%arg1) <{channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>, replica_groups = dense<[[0, 1, 2, 3]]> : tensor<1x4xi64>, use_global_device_ids}> ({
      ^bb0(%arg2: tensor<i32>, %arg3: tensor<i32>):
        %22 = stablehlo.add %arg2, %arg3 : tensor<i32>
        stablehlo.return %22 : tensor<i32>
      }) : (tensor<1x2xi32>) -> tensor<1x2xi32>
      sdy.return %20, %21 : tensor<2x1xi32>, tensor<1x2xi32>
    } : (tensor<4x2xi32>) -> (tensor<4x2xi32>, tensor<1x2xi32>)
    return %2#0, %2#1 : tensor<4x2xi32>, tensor<1x2xi32>
  }
}
