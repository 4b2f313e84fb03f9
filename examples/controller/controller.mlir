module @jit_controller attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<2xf32>, %arg1: tensor<2xf32>) -> (tensor<f32> {jax.result_info = "result"}) {
    %0 = stablehlo.dot_general %arg0, %arg1, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<2xf32>, tensor<2xf32>) -> tensor<f32>
    %1 = stablehlo.tanh %0 : tensor<f32>
    %cst = stablehlo.constant dense<-1.200000e+01> : tensor<f32>
    %2 = stablehlo.multiply %cst, %1 : tensor<f32>
    return %2 : tensor<f32>
  }
}
