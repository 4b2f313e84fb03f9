module @jit_log_mean_cost attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<2xf32>, %arg1: tensor<8x2xf32>) -> (tensor<f32> {jax.result_info = "result[0]"}, tensor<2xf32> {jax.result_info = "result[1]"}) {
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %0 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<100x8xf32>
    %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %1 = stablehlo.broadcast_in_dim %cst_0, dims = [] : (tensor<f32>) -> tensor<100x8x2xf32>
    %cst_1 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %2 = stablehlo.broadcast_in_dim %cst_1, dims = [] : (tensor<f32>) -> tensor<100x8xf32>
    %cst_2 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %3 = stablehlo.broadcast_in_dim %cst_2, dims = [] : (tensor<f32>) -> tensor<100x8xf32>
    %cst_3 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %4 = stablehlo.broadcast_in_dim %cst_3, dims = [] : (tensor<f32>) -> tensor<100x8xf32>
    %cst_4 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %5 = stablehlo.broadcast_in_dim %cst_4, dims = [] : (tensor<f32>) -> tensor<100x8xf32>
    %cst_5 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %6 = stablehlo.broadcast_in_dim %cst_5, dims = [] : (tensor<f32>) -> tensor<100x8xf32>
    %c = stablehlo.constant dense<0> : tensor<i32>
    %7:10 = stablehlo.while(%iterArg = %arg0, %iterArg_16 = %c, %iterArg_17 = %arg1, %iterArg_18 = %0, %iterArg_19 = %1, %iterArg_20 = %2, %iterArg_21 = %3, %iterArg_22 = %4, %iterArg_23 = %5, %iterArg_24 = %6) : tensor<2xf32>, tensor<i32>, tensor<8x2xf32>, tensor<100x8xf32>, tensor<100x8x2xf32>, tensor<100x8xf32>, tensor<100x8xf32>, tensor<100x8xf32>, tensor<100x8xf32>, tensor<100x8xf32>
    cond {
      %c_25 = stablehlo.constant dense<100> : tensor<i32>
      %23 = stablehlo.compare LT, %iterArg_16, %c_25, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.return %23 : tensor<i1>
    } do {
      %23:8 = func.call @closed_call(%iterArg, %iterArg_17) : (tensor<2xf32>, tensor<8x2xf32>) -> (tensor<8x2xf32>, tensor<8xf32>, tensor<8x2xf32>, tensor<8xf32>, tensor<8xf32>, tensor<8xf32>, tensor<8xf32>, tensor<8xf32>)
      %24 = func.call @dynamic_update_index_in_dim(%iterArg_18, %23#1, %iterArg_16) : (tensor<100x8xf32>, tensor<8xf32>, tensor<i32>) -> tensor<100x8xf32>
      %25 = func.call @dynamic_update_index_in_dim_0(%iterArg_19, %23#2, %iterArg_16) : (tensor<100x8x2xf32>, tensor<8x2xf32>, tensor<i32>) -> tensor<100x8x2xf32>
      %26 = func.call @dynamic_update_index_in_dim(%iterArg_20, %23#3, %iterArg_16) : (tensor<100x8xf32>, tensor<8xf32>, tensor<i32>) -> tensor<100x8xf32>
      %27 = func.call @dynamic_update_index_in_dim(%iterArg_21, %23#4, %iterArg_16) : (tensor<100x8xf32>, tensor<8xf32>, tensor<i32>) -> tensor<100x8xf32>
      %28 = func.call @dynamic_update_index_in_dim(%iterArg_22, %23#5, %iterArg_16) : (tensor<100x8xf32>, tensor<8xf32>, tensor<i32>) -> tensor<100x8xf32>
      %29 = func.call @dynamic_update_index_in_dim(%iterArg_23, %23#6, %iterArg_16) : (tensor<100x8xf32>, tensor<8xf32>, tensor<i32>) -> tensor<100x8xf32>
      %30 = func.call @dynamic_update_index_in_dim(%iterArg_24, %23#7, %iterArg_16) : (tensor<100x8xf32>, tensor<8xf32>, tensor<i32>) -> tensor<100x8xf32>
      %c_25 = stablehlo.constant dense<1> : tensor<i32>
      %31 = stablehlo.add %iterArg_16, %c_25 : tensor<i32>
      stablehlo.return %iterArg, %31, %23#0, %24, %25, %26, %27, %28, %29, %30 : tensor<2xf32>, tensor<i32>, tensor<8x2xf32>, tensor<100x8xf32>, tensor<100x8x2xf32>, tensor<100x8xf32>, tensor<100x8xf32>, tensor<100x8xf32>, tensor<100x8xf32>, tensor<100x8xf32>
    }
    %cst_6 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %8 = stablehlo.reduce(%7#3 init: %cst_6) applies stablehlo.add across dimensions = [0] : (tensor<100x8xf32>, tensor<f32>) -> tensor<8xf32>
    %cst_7 = stablehlo.constant dense<1.000000e+02> : tensor<f32>
    %9 = stablehlo.broadcast_in_dim %cst_7, dims = [] : (tensor<f32>) -> tensor<8xf32>
    %10 = stablehlo.divide %8, %9 : tensor<8xf32>
    %cst_8 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %11 = stablehlo.reduce(%10 init: %cst_8) applies stablehlo.add across dimensions = [0] : (tensor<8xf32>, tensor<f32>) -> tensor<f32>
    %cst_9 = stablehlo.constant dense<8.000000e+00> : tensor<f32>
    %12 = stablehlo.divide %11, %cst_9 : tensor<f32>
    %13 = stablehlo.log %12 : tensor<f32>
    %cst_10 = stablehlo.constant dense<1.000000e+00> : tensor<f32>
    %14 = stablehlo.divide %cst_10, %12 : tensor<f32>
    %cst_11 = stablehlo.constant dense<8.000000e+00> : tensor<f32>
    %15 = stablehlo.divide %14, %cst_11 : tensor<f32>
    %16 = stablehlo.broadcast_in_dim %15, dims = [] : (tensor<f32>) -> tensor<8xf32>
    %cst_12 = stablehlo.constant dense<1.000000e+02> : tensor<f32>
    %17 = stablehlo.broadcast_in_dim %cst_12, dims = [] : (tensor<f32>) -> tensor<8xf32>
    %18 = stablehlo.divide %16, %17 : tensor<8xf32>
    %19 = stablehlo.broadcast_in_dim %18, dims = [1] : (tensor<8xf32>) -> tensor<100x8xf32>
    %cst_13 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %20 = stablehlo.broadcast_in_dim %cst_13, dims = [] : (tensor<f32>) -> tensor<8x2xf32>
    %cst_14 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %21 = stablehlo.broadcast_in_dim %cst_14, dims = [] : (tensor<f32>) -> tensor<2xf32>
    %c_15 = stablehlo.constant dense<0> : tensor<i32>
    %22:11 = stablehlo.while(%iterArg = %19, %iterArg_16 = %7#4, %iterArg_17 = %7#5, %iterArg_18 = %7#6, %iterArg_19 = %7#7, %iterArg_20 = %7#8, %iterArg_21 = %7#9, %iterArg_22 = %arg0, %iterArg_23 = %c_15, %iterArg_24 = %21, %iterArg_25 = %20) : tensor<100x8xf32>, tensor<100x8x2xf32>, tensor<100x8xf32>, tensor<100x8xf32>, tensor<100x8xf32>, tensor<100x8xf32>, tensor<100x8xf32>, tensor<2xf32>, tensor<i32>, tensor<2xf32>, tensor<8x2xf32>
    cond {
      %c_26 = stablehlo.constant dense<100> : tensor<i32>
      %23 = stablehlo.compare LT, %iterArg_23, %c_26, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.return %23 : tensor<i1>
    } do {
      %c_26 = stablehlo.constant dense<100> : tensor<i32>
      %23 = stablehlo.subtract %c_26, %iterArg_23 : tensor<i32>
      %c_27 = stablehlo.constant dense<1> : tensor<i32>
      %24 = stablehlo.subtract %23, %c_27 : tensor<i32>
      %25 = func.call @dynamic_index_in_dim(%iterArg, %24) : (tensor<100x8xf32>, tensor<i32>) -> tensor<8xf32>
      %26 = func.call @dynamic_index_in_dim_1(%iterArg_16, %24) : (tensor<100x8x2xf32>, tensor<i32>) -> tensor<8x2xf32>
      %27 = func.call @dynamic_index_in_dim(%iterArg_17, %24) : (tensor<100x8xf32>, tensor<i32>) -> tensor<8xf32>
      %28 = func.call @dynamic_index_in_dim(%iterArg_18, %24) : (tensor<100x8xf32>, tensor<i32>) -> tensor<8xf32>
      %29 = func.call @dynamic_index_in_dim(%iterArg_19, %24) : (tensor<100x8xf32>, tensor<i32>) -> tensor<8xf32>
      %30 = func.call @dynamic_index_in_dim(%iterArg_20, %24) : (tensor<100x8xf32>, tensor<i32>) -> tensor<8xf32>
      %31 = func.call @dynamic_index_in_dim(%iterArg_21, %24) : (tensor<100x8xf32>, tensor<i32>) -> tensor<8xf32>
      %32:2 = func.call @closed_call_2(%iterArg_22, %iterArg_24, %iterArg_25, %25, %26, %27, %28, %29, %30, %31) : (tensor<2xf32>, tensor<2xf32>, tensor<8x2xf32>, tensor<8xf32>, tensor<8x2xf32>, tensor<8xf32>, tensor<8xf32>, tensor<8xf32>, tensor<8xf32>, tensor<8xf32>) -> (tensor<2xf32>, tensor<8x2xf32>)
      %c_28 = stablehlo.constant dense<1> : tensor<i32>
      %33 = stablehlo.add %iterArg_23, %c_28 : tensor<i32>
      stablehlo.return %iterArg, %iterArg_16, %iterArg_17, %iterArg_18, %iterArg_19, %iterArg_20, %iterArg_21, %iterArg_22, %33, %32#0, %32#1 : tensor<100x8xf32>, tensor<100x8x2xf32>, tensor<100x8xf32>, tensor<100x8xf32>, tensor<100x8xf32>, tensor<100x8xf32>, tensor<100x8xf32>, tensor<2xf32>, tensor<i32>, tensor<2xf32>, tensor<8x2xf32>
    }
    return %13, %22#9 : tensor<f32>, tensor<2xf32>
  }
  func.func private @closed_call(%arg0: tensor<2xf32>, %arg1: tensor<8x2xf32>) -> (tensor<8x2xf32>, tensor<8xf32>, tensor<8x2xf32>, tensor<8xf32>, tensor<8xf32>, tensor<8xf32>, tensor<8xf32>, tensor<8xf32>) {
    %0 = stablehlo.dot_general %arg0, %arg1, contracting_dims = [0] x [1], precision = [DEFAULT, DEFAULT] : (tensor<2xf32>, tensor<8x2xf32>) -> tensor<8xf32>
    %1 = stablehlo.tanh %0 : tensor<8xf32>
    %cst = stablehlo.constant dense<1.000000e+00> : tensor<f32>
    %2 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<8xf32>
    %3 = stablehlo.subtract %2, %1 : tensor<8xf32>
    %cst_0 = stablehlo.constant dense<-1.200000e+01> : tensor<f32>
    %4 = stablehlo.broadcast_in_dim %cst_0, dims = [] : (tensor<f32>) -> tensor<8xf32>
    %5 = stablehlo.multiply %4, %1 : tensor<8xf32>
    %6 = stablehlo.slice %arg1 [0:8, 1:2] : (tensor<8x2xf32>) -> tensor<8x1xf32>
    %7 = stablehlo.reshape %6 : (tensor<8x1xf32>) -> tensor<8xf32>
    %8 = stablehlo.slice %arg1 [0:8, 0:1] : (tensor<8x2xf32>) -> tensor<8x1xf32>
    %9 = stablehlo.reshape %8 : (tensor<8x1xf32>) -> tensor<8xf32>
    %10 = stablehlo.sine %9 : tensor<8xf32>
    %11 = stablehlo.cosine %9 : tensor<8xf32>
    %cst_1 = stablehlo.constant dense<9.810000e+00> : tensor<f32>
    %12 = stablehlo.broadcast_in_dim %cst_1, dims = [] : (tensor<f32>) -> tensor<8xf32>
    %13 = stablehlo.multiply %12, %10 : tensor<8xf32>
    %14 = stablehlo.add %13, %5 : tensor<8xf32>
    %cst_2 = stablehlo.constant dense<2.000000e-02> : tensor<f32>
    %15 = stablehlo.broadcast_in_dim %cst_2, dims = [] : (tensor<f32>) -> tensor<8xf32>
    %16 = stablehlo.multiply %15, %14 : tensor<8xf32>
    %17 = stablehlo.add %7, %16 : tensor<8xf32>
    %18 = stablehlo.slice %arg1 [0:8, 0:1] : (tensor<8x2xf32>) -> tensor<8x1xf32>
    %19 = stablehlo.reshape %18 : (tensor<8x1xf32>) -> tensor<8xf32>
    %cst_3 = stablehlo.constant dense<2.000000e-02> : tensor<f32>
    %20 = stablehlo.broadcast_in_dim %cst_3, dims = [] : (tensor<f32>) -> tensor<8xf32>
    %21 = stablehlo.multiply %20, %17 : tensor<8xf32>
    %22 = stablehlo.add %19, %21 : tensor<8xf32>
    %23 = stablehlo.broadcast_in_dim %22, dims = [1] : (tensor<8xf32>) -> tensor<1x8xf32>
    %24 = stablehlo.broadcast_in_dim %17, dims = [1] : (tensor<8xf32>) -> tensor<1x8xf32>
    %25 = stablehlo.concatenate %23, %24, dim = 0 : (tensor<1x8xf32>, tensor<1x8xf32>) -> tensor<2x8xf32>
    %26 = stablehlo.multiply %22, %22 : tensor<8xf32>
    %cst_4 = stablehlo.constant dense<2.000000e+00> : tensor<f32>
    %27 = stablehlo.broadcast_in_dim %cst_4, dims = [] : (tensor<f32>) -> tensor<8xf32>
    %28 = stablehlo.multiply %27, %22 : tensor<8xf32>
    %29 = stablehlo.multiply %5, %5 : tensor<8xf32>
    %cst_5 = stablehlo.constant dense<2.000000e+00> : tensor<f32>
    %30 = stablehlo.broadcast_in_dim %cst_5, dims = [] : (tensor<f32>) -> tensor<8xf32>
    %31 = stablehlo.multiply %30, %5 : tensor<8xf32>
    %cst_6 = stablehlo.constant dense<2.000000e-03> : tensor<f32>
    %32 = stablehlo.broadcast_in_dim %cst_6, dims = [] : (tensor<f32>) -> tensor<8xf32>
    %33 = stablehlo.multiply %32, %29 : tensor<8xf32>
    %34 = stablehlo.add %26, %33 : tensor<8xf32>
    %35 = stablehlo.transpose %25, dims = [1, 0] : (tensor<2x8xf32>) -> tensor<8x2xf32>
    return %35, %34, %arg1, %1, %3, %11, %28, %31 : tensor<8x2xf32>, tensor<8xf32>, tensor<8x2xf32>, tensor<8xf32>, tensor<8xf32>, tensor<8xf32>, tensor<8xf32>, tensor<8xf32>
  }
  func.func private @dynamic_update_index_in_dim(%arg0: tensor<100x8xf32>, %arg1: tensor<8xf32>, %arg2: tensor<i32>) -> tensor<100x8xf32> {
    %0 = stablehlo.broadcast_in_dim %arg1, dims = [1] : (tensor<8xf32>) -> tensor<1x8xf32>
    %c = stablehlo.constant dense<0> : tensor<i32>
    %1 = stablehlo.dynamic_update_slice %arg0, %0, %arg2, %c : (tensor<100x8xf32>, tensor<1x8xf32>, tensor<i32>, tensor<i32>) -> tensor<100x8xf32>
    return %1 : tensor<100x8xf32>
  }
  func.func private @dynamic_update_index_in_dim_0(%arg0: tensor<100x8x2xf32>, %arg1: tensor<8x2xf32>, %arg2: tensor<i32>) -> tensor<100x8x2xf32> {
    %0 = stablehlo.broadcast_in_dim %arg1, dims = [1, 2] : (tensor<8x2xf32>) -> tensor<1x8x2xf32>
    %c = stablehlo.constant dense<0> : tensor<i32>
    %c_0 = stablehlo.constant dense<0> : tensor<i32>
    %1 = stablehlo.dynamic_update_slice %arg0, %0, %arg2, %c, %c_0 : (tensor<100x8x2xf32>, tensor<1x8x2xf32>, tensor<i32>, tensor<i32>, tensor<i32>) -> tensor<100x8x2xf32>
    return %1 : tensor<100x8x2xf32>
  }
  func.func private @dynamic_index_in_dim(%arg0: tensor<100x8xf32>, %arg1: tensor<i32>) -> tensor<8xf32> {
    %c = stablehlo.constant dense<0> : tensor<i32>
    %0 = stablehlo.dynamic_slice %arg0, %arg1, %c, sizes = [1, 8] : (tensor<100x8xf32>, tensor<i32>, tensor<i32>) -> tensor<1x8xf32>
    %1 = stablehlo.reshape %0 : (tensor<1x8xf32>) -> tensor<8xf32>
    return %1 : tensor<8xf32>
  }
  func.func private @dynamic_index_in_dim_1(%arg0: tensor<100x8x2xf32>, %arg1: tensor<i32>) -> tensor<8x2xf32> {
    %c = stablehlo.constant dense<0> : tensor<i32>
    %c_0 = stablehlo.constant dense<0> : tensor<i32>
    %0 = stablehlo.dynamic_slice %arg0, %arg1, %c, %c_0, sizes = [1, 8, 2] : (tensor<100x8x2xf32>, tensor<i32>, tensor<i32>, tensor<i32>) -> tensor<1x8x2xf32>
    %1 = stablehlo.reshape %0 : (tensor<1x8x2xf32>) -> tensor<8x2xf32>
    return %1 : tensor<8x2xf32>
  }
  func.func private @closed_call_2(%arg0: tensor<2xf32>, %arg1: tensor<2xf32>, %arg2: tensor<8x2xf32>, %arg3: tensor<8xf32>, %arg4: tensor<8x2xf32>, %arg5: tensor<8xf32>, %arg6: tensor<8xf32>, %arg7: tensor<8xf32>, %arg8: tensor<8xf32>, %arg9: tensor<8xf32>) -> (tensor<2xf32>, tensor<8x2xf32>) {
    %0 = stablehlo.transpose %arg2, dims = [1, 0] : (tensor<8x2xf32>) -> tensor<2x8xf32>
    %cst = stablehlo.constant dense<2.000000e-03> : tensor<f32>
    %1 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<8xf32>
    %2 = stablehlo.multiply %1, %arg3 : tensor<8xf32>
    %3 = stablehlo.multiply %2, %arg9 : tensor<8xf32>
    %4 = stablehlo.multiply %arg3, %arg8 : tensor<8xf32>
    %5 = stablehlo.slice %0 [0:1, 0:8] : (tensor<2x8xf32>) -> tensor<1x8xf32>
    %6 = stablehlo.reshape %5 : (tensor<1x8xf32>) -> tensor<8xf32>
    %7 = stablehlo.slice %0 [1:2, 0:8] : (tensor<2x8xf32>) -> tensor<1x8xf32>
    %8 = stablehlo.reshape %7 : (tensor<1x8xf32>) -> tensor<8xf32>
    %9 = stablehlo.add %4, %6 : tensor<8xf32>
    %cst_0 = stablehlo.constant dense<2.000000e-02> : tensor<f32>
    %10 = stablehlo.broadcast_in_dim %cst_0, dims = [] : (tensor<f32>) -> tensor<8xf32>
    %11 = stablehlo.multiply %10, %9 : tensor<8xf32>
    %12 = stablehlo.add %8, %11 : tensor<8xf32>
    %13 = stablehlo.broadcast_in_dim %9, dims = [0] : (tensor<8xf32>) -> tensor<8x1xf32>
    %cst_1 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %14 = stablehlo.pad %13, %cst_1, low = [0, 0], high = [0, 1], interior = [0, 0] : (tensor<8x1xf32>, tensor<f32>) -> tensor<8x2xf32>
    %cst_2 = stablehlo.constant dense<2.000000e-02> : tensor<f32>
    %15 = stablehlo.broadcast_in_dim %cst_2, dims = [] : (tensor<f32>) -> tensor<8xf32>
    %16 = stablehlo.multiply %15, %12 : tensor<8xf32>
    %17 = stablehlo.add %3, %16 : tensor<8xf32>
    %cst_3 = stablehlo.constant dense<9.810000e+00> : tensor<f32>
    %18 = stablehlo.broadcast_in_dim %cst_3, dims = [] : (tensor<f32>) -> tensor<8xf32>
    %19 = stablehlo.multiply %18, %16 : tensor<8xf32>
    %20 = stablehlo.multiply %19, %arg7 : tensor<8xf32>
    %21 = stablehlo.broadcast_in_dim %20, dims = [0] : (tensor<8xf32>) -> tensor<8x1xf32>
    %cst_4 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %22 = stablehlo.pad %21, %cst_4, low = [0, 0], high = [0, 1], interior = [0, 0] : (tensor<8x1xf32>, tensor<f32>) -> tensor<8x2xf32>
    %23 = stablehlo.add %14, %22 : tensor<8x2xf32>
    %24 = stablehlo.broadcast_in_dim %12, dims = [0] : (tensor<8xf32>) -> tensor<8x1xf32>
    %cst_5 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %25 = stablehlo.pad %24, %cst_5, low = [0, 1], high = [0, 0], interior = [0, 0] : (tensor<8x1xf32>, tensor<f32>) -> tensor<8x2xf32>
    %26 = stablehlo.add %23, %25 : tensor<8x2xf32>
    %cst_6 = stablehlo.constant dense<-1.200000e+01> : tensor<f32>
    %27 = stablehlo.broadcast_in_dim %cst_6, dims = [] : (tensor<f32>) -> tensor<8xf32>
    %28 = stablehlo.multiply %27, %17 : tensor<8xf32>
    %29 = stablehlo.multiply %28, %arg6 : tensor<8xf32>
    %30 = stablehlo.multiply %29, %arg5 : tensor<8xf32>
    %31 = stablehlo.add %29, %30 : tensor<8xf32>
    %32 = stablehlo.dot_general %31, %arg0, contracting_dims = [] x [], precision = [DEFAULT, DEFAULT] : (tensor<8xf32>, tensor<2xf32>) -> tensor<8x2xf32>
    %33 = stablehlo.add %26, %32 : tensor<8x2xf32>
    %34 = stablehlo.dot_general %31, %arg4, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<8xf32>, tensor<8x2xf32>) -> tensor<2xf32>
    %35 = stablehlo.add %arg1, %34 : tensor<2xf32>
    return %35, %33 : tensor<2xf32>, tensor<8x2xf32>
  }
}
